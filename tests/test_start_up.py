"""What makes the start quick must not change what is shown."""

import subprocess
import sys

import pytest

import doctor
from doctor import public
from doctor.cli.app import COMMANDS
from doctor.engine.plugins import load_catalog
from doctor.explain import declared, explain_text
from tests.support import cli, programs

HEAVY = {"asyncio", "cryptography", "doctor_karmada", "doctor_kubernetes", "httpx", "rich", "textual"}
LOADED = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); from doctor.cli import main; main()"


@pytest.mark.parametrize("arguments", [["--help"], ["explain", "member.not-ready"]])
def test_a_quick_command_loads_nothing_heavy(arguments):
    done = subprocess.run([sys.executable, "-c", LOADED, *arguments], capture_output=True, text=True, check=True)
    loaded = set(done.stdout.splitlines()[-1].split())
    assert "typer" in loaded
    assert loaded & HEAVY == set()


@pytest.mark.parametrize("name", COMMANDS)
def test_each_listed_command_has_its_own_flags(name):
    assert "only listed" not in (shown := cli.run(name, "--help").stdout)
    assert f" {name} [OPTIONS]" in shown


def test_a_shell_completes_the_flags_of_any_command():
    line = {"_DOCTOR_COMPLETE": "complete_bash", "COMP_WORDS": "doctor bundle --anon", "COMP_CWORD": "2"}
    assert programs.doctor(env=line).stdout.split() == ["--anonymize"]


def test_every_public_name_is_in_the_package():
    assert all(getattr(doctor, name) is getattr(public, name) for name in doctor.__all__)
    assert {"Evidence", "shell"} <= set(dir(doctor))
    assert not hasattr(doctor, "Evidenze")


def test_a_declaration_reads_as_its_pack_would_give_it(monkeypatch):
    problems, files = load_catalog().problems, list(declared._source_files())
    monkeypatch.setattr(declared, "_source_files", lambda: files)
    read = {code: problem for code in sorted(problems)[::4] if (problem := declared.declared_problem(code))}
    assert len(read) > len(problems) / 5
    assert [explain_text(code, read) for code in read] == [explain_text(code, problems) for code in read]


@pytest.mark.parametrize(
    "source",
    [
        'A = Problem("a.b", severity=Severity.FAIL, why=f"{WHY}")',
        'A = Problem("a.b", severity=GRAVE, why="w")',
        'A = Problem("a.b", severity=Severity.FAIL, why="w", **SHARED)',
        'A = Problem("a.b", severity=Severity.FAIL, why="w")\n' * 2,
        'A = Problem("a.bc", severity=Severity.FAIL, why="a.b")',
        'A = Problem("a.b", ',
    ],
)
def test_a_declaration_that_is_not_spelt_out_is_left_to_the_import(source, tmp_path, monkeypatch):
    (tmp_path / "pack.py").write_text(source)
    monkeypatch.setattr(declared, "_source_files", lambda: [tmp_path / "pack.py"])
    assert declared.declared_problem("a.b") is None
