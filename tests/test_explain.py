"""`doctor explain`: wordings, ranking, what it quotes, and input of any size."""

import gzip
import io
import itertools
import json
import re
import shlex
import subprocess
import sys
import tarfile
import textwrap
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from doctor import BadInput, Problem, Severity
from doctor.cli.commands.explain import _explain_file
from doctor.engine.plugins import load_catalog
from doctor.explain import explain_log, explain_text, search
from doctor.explain.confirm import confirming_command
from doctor.explain.sieve import Sieve
from doctor.explain.signatures import AS_ZERO, needed_words
from fixtures.faults.diagnosis import RECORDINGS

PROBLEMS = load_catalog().problems
SAN_ERROR = (
    'Get "https://192.0.2.21:32443/api?timeout=32s": tls: failed to verify certificate: '
    "x509: certificate is valid for 127.0.0.1, 192.0.2.10, not 192.0.2.21"
)
KLOG = "W1225 14:53:28.431973       1 logging.go:55] "
QUIET = KLOG + "Caches are synced\n"
CANCELED = KLOG + "dial tcp: lookup etcd-0.etcd.karmada-system.svc.cluster.local: operation was canceled\n"
FATAL = KLOG + "Error creating leases: error creating storage factory: context deadline exceeded\n"


def matches(text):
    return explain_text(text, PROBLEMS).matches


def codes(text):
    return [match.code for match in matches(text)]


def effect(text):
    return explain_text(text, PROBLEMS).effect


def only(*signatures, confirm="check"):
    return {"test.it": Problem("test.it", severity=Severity.FAIL, why="So.", signatures=signatures, confirm=confirm)}


def doctor(*arguments, stdin=b""):
    return subprocess.run([sys.executable, "-m", "doctor", "explain", *arguments], input=stdin, capture_output=True)


@pytest.mark.parametrize(
    "text",
    [
        SAN_ERROR,
        KLOG + f'"Failed" err={json.dumps(SAN_ERROR)}',
        json.dumps({"log": json.dumps({"ts": 1, "err": SAN_ERROR}) + "\n"}),
        f"\x1b[31m{SAN_ERROR}\x1b[0m\r\n",
        f"Here is what I get:\r\n\r\n{SAN_ERROR}\r\nThanks",
        SAN_ERROR.upper(),
        textwrap.indent(textwrap.fill(SAN_ERROR, 50), "> "),
        *("\n".join(line.rstrip() for line in re.findall(f".{{1,{n}}}", SAN_ERROR)) for n in (40, 49, 72, 80, 146)),
    ],
)
def test_an_error_gives_the_same_values_however_it_was_quoted_or_wrapped(text):
    best = matches(text)[0]
    assert best.code == "certificate.name-missing"
    assert best.values == {"address": "192.0.2.21:32443", "sans": "127.0.0.1, 192.0.2.10", "name": "192.0.2.21"}
    assert best.confirm == "doctor check --external-address 192.0.2.21"


@pytest.mark.parametrize(
    ("earlier", "cause"),
    [
        ("", "dns.cluster-dns-down"),
        ("dial tcp: lookup etcd-0.etcd.karmada-system.svc.cluster.local: i/o timeout", "dns.cluster-dns-down"),
        ("dial tcp 10.244.0.4:2379: operation was canceled", "etcd.port-filtered"),
        ("dial tcp: lookup etcd-0.etcd.karmada-system.svc on 10.96.0.10:53: no such host", "pod.zero-replicas"),
        ("error reading server preface: remote error: tls: bad certificate", "certificate.client-untrusted"),
    ],
)
def test_earlier_lines_outrank_the_last_line_of_a_crash(earlier, cause):
    found = codes(CANCELED + KLOG + earlier + "\n" + FATAL)
    assert found[0] == cause
    assert "etcd.path-undetermined" in found


def test_what_healthy_components_log_counts_in_a_paste_and_not_in_a_log():
    [match] = matches(CANCELED)
    assert match.code == "dns.cluster-dns-down"
    assert "Healthy" in match.note
    assert codes(CANCELED * 2) == codes(QUIET + CANCELED) == []


def test_the_innermost_error_leads():
    wrapped = "unable to retrieve the complete list of server APIs: a.io/v1: x509: certificate has expired or is not "
    assert codes(wrapped + "yet valid: current time 2026-01-02T00:00:00Z is after 2026-01-01T00:00:00Z")[:2] == [
        "certificate.expired",
        "apiservice.unavailable",
    ]


def test_separate_log_lines_are_not_read_as_one():
    assert codes(f"{KLOG}x509: certificate is valid for a year\n{KLOG}ready, not leading\n") == []


def test_an_error_that_stopped_long_ago_ranks_below_a_current_one():
    old, current = f"{KLOG}{SAN_ERROR}\n", f"{KLOG}etcdserver: no leader\n"
    assert codes(old + QUIET * 5 + current) == ["certificate.name-missing", "etcd.no-leader"]
    assert codes(old + QUIET * 500 + current) == ["etcd.no-leader", "certificate.name-missing"]


def test_the_logs_of_the_healthy_lab_match_nothing():
    with tarfile.open(RECORDINGS.parent / "logs" / "healthy.tar.gz") as archive:
        logs = {log.name: archive.extractfile(log).read().decode() for log in archive}
    assert "operation was canceled" in logs["karmada-apiserver.log"]
    assert {name: found for name, log in logs.items() if (found := codes(log))} == {}


@pytest.mark.parametrize(
    "secret",
    ["token=hunter2hunter2", "Bearer abc123def456ghi789", "https://bob:hunter2hunter2@host", "abcdef.0123456789abcdef"],
)
def test_neither_quote_nor_value_nor_command_holds_a_credential(secret):
    problems = only(r"refused (?P<rest>.+ now)", r"(?P<last>\w{14,}) now", confirm="access {rest} {last}")
    [match] = explain_text(f"refused {secret} now", problems).matches
    assert "<redacted>" in match.quote
    assert not re.search("hunter2|abc123|0123456789", repr(match))


def test_a_token_cut_by_wrapping_stays_hidden():
    token = "eyJhbGciOiJSUzI1NiIsImtpZCI6IjEyMyJ9.eyJzdWIiOiJzeXN0ZW06YWRtaW4ifQ.c2lnbmF0dXJlU2lnbmF0dXJlMTIz"
    [match] = explain_text(f"refused {token[:30]}\n  {token[30:]} now", only(r"refused (?P<rest>.+) now")).matches
    assert not [piece for piece in token.split(".") if piece[:20] in repr(match)]


@given(st.text(st.characters(codec="ascii", min_codepoint=32, max_codepoint=126), min_size=1))
def test_a_value_is_one_word_of_the_command_and_never_a_flag(value):
    words = shlex.split(confirming_command("why deploy/{name} [-n {name}] [--cluster {other}]", {"name": value}))
    if value.startswith("-"):
        assert words == ["doctor", "why", "deploy/${KUBE_NAME:?}"]
    else:
        assert words == ["doctor", "why", f"deploy/{value}", "-n", value]


@pytest.mark.parametrize(
    ("pattern", "needed"),
    [
        (r"leader ?election losts?", [["leader", "election", "lost"]]),
        (r"\bdial (?P<a>tcp|udp) [abc|]+ \(get\)|OOM\x41", [["dial", "get"], ["oom"]]),
        (r"dial (?P<a>tcp|udp) (?:now)?", [["dial", "tcp"], ["dial", "udp"]]),
        (r"(?:one (two))? xy{0,2}", [[]]),
        (r"\S+ 0/\d ready|a 0/?", [["0/", "ready"], []]),
        (r"\b(?:NotFound|No Route)\b(?!here)(?:x|too){10,20}", [["notfound"], ["no", "route"]]),
    ],
)
def test_only_words_that_every_match_holds_are_needed(pattern, needed):
    assert [[word.decode() for word in words] for words in needed_words(pattern)] == needed


@given(st.data())
def test_the_quick_pass_never_hides_a_match(data):
    patterns = sorted({p for it in PROBLEMS.values() for p in (*it.signatures, *it.hints, *it.symptoms)})
    # Hypothesis builds text from these slowly, if at all.
    pattern = data.draw(st.sampled_from([p for p in patterns if not re.search(r"\(\?<?!|\{\d+,\d{3}|\\b", p)]))
    text = data.draw(st.from_regex(pattern, fullmatch=True, alphabet=st.characters(codec="ascii"))).lower().encode()
    assert Sieve((pattern,)).candidates(text.translate(AS_ZERO)) == {0}


@pytest.mark.parametrize("filler", [QUIET, "x" * 50 + " "])
def test_an_error_is_found_wherever_a_block_ends(filler, monkeypatch):
    monkeypatch.setattr(search, "BLOCK", 20_000)
    problems = {"it": PROBLEMS["certificate.name-missing"]}
    for before in range(19_800, 20_020, 7):
        lead = (filler * 500)[:before]
        [match] = explain_log(io.StringIO(f"{lead} {SAN_ERROR} {filler * 500}"), problems).matches
        assert (match.values["name"], match.line) == ("192.0.2.21", lead.count("\n") + 1)


def test_lines_that_differ_only_in_a_short_word_or_a_name_are_told_apart():
    names = ["".join(letters) for letters in itertools.permutations("bcdfgh")]
    lines = [f"pod web-{name}: etcdserver: is leader" for name in names]
    assert codes("\n".join(lines)) == []
    lines[300] = lines[300].replace(" is ", " no ")
    assert [(match.code, match.line) for match in matches("\n".join(lines))] == [("etcd.no-leader", 301)]


def test_one_endless_line_is_read_in_bounded_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(search, "BLOCK", 50_000)
    log = tmp_path / "log"
    log.write_text("x509: certificate is valid for " * 150_000 + " etcdserver: no leader")
    tracemalloc.start()
    with log.open() as source:
        found = explain_log(source, {code: PROBLEMS[code] for code in ("etcd.no-leader", "certificate.name-missing")})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [match.code for match in found.matches] == ["etcd.no-leader"]
    assert peak < log.stat().st_size / 4


def test_a_code_in_any_case_is_explained_and_a_misspelt_one_is_refused():
    [match] = matches(" ETCD.Alarm\n")
    assert (match.code, match.why) == ("etcd.alarm", PROBLEMS["etcd.alarm"].why)
    with pytest.raises(BadInput, match=r"etcd\.alarm"):
        matches("etcd.alarms")


def test_the_command_reads_standard_input_and_answers_in_json():
    result = doctor("-", "-o", "json", stdin=b"\xef\xbb\xbf\xff\r\n" + SAN_ERROR.encode())
    best = json.loads(result.stdout)["matches"][0]
    assert (result.returncode, best["code"], best["line"]) == (0, "certificate.name-missing", 2)
    assert best["why"]
    assert best["confirm"].startswith("doctor check")


def test_the_command_says_when_it_recognises_nothing_and_keeps_escapes_off_the_terminal():
    nothing = doctor("--- all", "is", "well")
    assert (nothing.returncode, nothing.stdout[:14]) == (0, b"No known error")
    shown = doctor("certificate is valid for \x1b]52;c;AA\x07, not x").stdout
    assert b"certificate.name-missing" in shown
    assert b"\x1b" not in shown


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_file_gives_the_same_answer_however_it_was_saved(encoding, pack, tmp_path):
    log = tmp_path / "agent.log"
    log.write_bytes(pack(f"{QUIET}{SAN_ERROR}\r\n".encode(encoding)))
    best = _explain_file(str(log), PROBLEMS).matches[0]
    assert (best.code, best.line, best.values["name"]) == ("certificate.name-missing", 2, "192.0.2.21")


def test_a_file_that_cannot_be_read_is_refused_with_the_cause(tmp_path):
    (cut := tmp_path / "cut.gz").write_bytes(gzip.compress(SAN_ERROR.encode())[:40])
    (program := tmp_path / "program").write_bytes(b"\x7fELF\x02\x01\x01\0\0\0")
    for path, cause in (
        (tmp_path / "gone.log", "No such file"),
        (tmp_path, "folder"),
        (cut, "truncated"),
        (program, "not text"),
    ):
        with pytest.raises(BadInput, match=cause):
            _explain_file(str(path), PROBLEMS)
    assert doctor(str(tmp_path / "gone.log")).returncode == 2
