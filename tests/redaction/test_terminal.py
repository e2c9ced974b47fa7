"""Text from a server stays text, in a pipe and in a real terminal."""

import subprocess
import threading

import pytest

from doctor.shell import command
from tests.support import cli
from tests.support.programs import DOCTOR, program, wait_until
from tests.support.servers import empty_cluster

HOSTILE = "[/etc/x] [link=x]a[/link] :ab: \x1b[2J \x1b]2;taken\x07 \x1b]52;c;eA==\x07 \x9b1m \u202eevil"
SHOWN = r"[/etc/x] [link=x]a[/link] :ab: \x1b[2J \x1b]2;taken\x07 \x1b]52;c;eA==\x07 \x9b1m \u202eevil"


def test_a_piped_report_has_no_control_character(site):
    url = site.serve(lambda request: request.reply(502, HOSTILE)).url
    config = site.kubeconfig(url)
    text, as_json = cli.run("check", "--kubeconfig", config, "-v", *cli.PATIENT).stdout, cli.check(config).stdout
    assert SHOWN in text
    assert (text + as_json).replace("\n", "").isprintable()
    cli.check(config, "--context", HOSTILE).assert_refused(r"\x1b[2J")


@pytest.fixture
def tmux(tmp_path_factory):
    line = [program("tmux"), "-u", "-f", "/dev/null", "-S", tmp_path_factory.mktemp("t") / "s"]
    yield lambda *arguments: subprocess.run([*line, *arguments], capture_output=True, text=True, check=True).stdout
    subprocess.run([*line, "kill-server"], capture_output=True)


def test_progress_gives_way_to_the_report_in_a_real_terminal(site, tmux):
    released = threading.Event()

    def answer(request):
        if request.route != "/readyz":
            return empty_cluster(request)
        released.wait(120)
        return request.reply(500, f"[-]etcd {HOSTILE}\n")

    def screen():
        return tmux("capture-pane", "-p", "-J", "-S", "-")

    line = command(DOCTOR, "check", "--kubeconfig", str(site.kubeconfig(site.serve(answer).url)), "--probe-timeout=2m")
    tmux("new-session", "-d", "-x", "200", "-y", "50", f"echo before; {line}; echo status $?; sleep 200")
    wait_until(
        lambda: "checks done; waiting for kubernetes.endpoint-ready" in screen(), "progress names the slow check"
    )
    released.set()
    wait_until(lambda: "status 1" in screen(), "the run has ended")

    assert screen().startswith("before\n")
    assert SHOWN in " ".join(screen().split())
    assert "checks done" not in screen()
    title, has_cursor = tmux("display", "-p", "#{pane_title} #{cursor_flag}").rsplit(maxsplit=1)
    assert (title == "taken", has_cursor) == (False, "1")
