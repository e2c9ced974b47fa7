"""Credential plugins on a real terminal, and how often they run."""

import json
import os
import pty
import select
import subprocess
import termios
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

import pytest

from doctor.session import Request, diagnose
from tests.support import cli
from tests.support.plugins import VERSION, issuing, plugin
from tests.support.programs import DOCTOR, wait_until
from tests.support.servers import empty_cluster
from tests.support.site import TOKEN

ASKING = (
    'echo "$KUBERNETES_EXEC_INFO" >> "$0.runs"; stty -echo; printf "One-time code: " >&2; read code; stty echo; '
    f"""printf '{{"apiVersion":"{VERSION}","status":{{"token":"%s"}}}}' "$code" """
)
FULL_SCREEN = "\x1b[?1049h"


@dataclass
class Terminal:
    process: subprocess.Popen
    keyboard: int
    line: int
    screen: str = ""

    def has_shown(self, text):
        with suppress(OSError):
            while select.select([self.keyboard], [], [], 0)[0]:
                self.screen += os.read(self.keyboard, 1 << 16).decode(errors="replace")
        return text in self.screen

    def answer(self, prompt, typed):
        wait_until(lambda: self.has_shown(prompt), f"the terminal shows {prompt}")
        os.write(self.keyboard, typed.encode())

    def status(self):
        wait_until(lambda: self.has_shown("") and self.process.poll() is not None, "the doctor ends")
        self.has_shown("")
        return self.process.returncode


@contextmanager
def on_a_terminal(*arguments):
    keyboard, line = pty.openpty()
    termios.tcsetwinsize(line, (30, 120))
    command = ["env", "--default-signal=INT", "TERM=xterm", DOCTOR, *map(str, arguments), *cli.PATIENT]
    with subprocess.Popen(command, preexec_fn=lambda: os.login_tty(line), pass_fds=[line]) as process:
        try:
            yield Terminal(process, keyboard, line)
        finally:
            process.kill()
            os.close(keyboard)
            os.close(line)


def runs(site):
    return [json.loads(line)["spec"]["interactive"] for line in (site.folder / "plugin.runs").read_text().splitlines()]


def counted(site, script=None, **settings):
    return plugin(
        site.folder, f'echo "$KUBERNETES_EXEC_INFO" >> "$0.runs"; {script or issuing(token=TOKEN)}', **settings
    )


def test_a_plugin_prompts_once_for_two_targets(site):
    server = site.serve()
    config = site.kubeconfig(server.url, plugin(site.folder, ASKING, interactiveMode="Always"))
    with on_a_terminal("check", "--kubeconfig", config, "--host-kubeconfig", config) as terminal:
        terminal.answer("One-time code: ", f"{TOKEN}\n")
        assert terminal.status() == 0
    assert runs(site) == [True]
    assert f"Bearer {TOKEN}" in {request.headers["Authorization"] for request in server.seen}
    assert TOKEN not in terminal.screen


def test_a_plugin_that_never_prompts_may_still_show_its_link(site):
    user = counted(site, f"echo Open the link >&2; test -t 0 || {issuing(token=TOKEN)}")
    with on_a_terminal("check", "--kubeconfig", site.kubeconfig(site.serve().url, user)) as terminal:
        assert terminal.status() == 0
    assert ("Open the link" in terminal.screen, runs(site)) == (True, [False])


def test_ctrl_c_at_the_prompt_gives_the_echo_back(site):
    config = site.kubeconfig(site.serve().url, plugin(site.folder, ASKING, interactiveMode="IfAvailable"))
    with on_a_terminal("check", "--kubeconfig", config) as terminal:
        terminal.answer("One-time code: ", "\x03")
        assert terminal.status() == 130
        assert termios.tcgetattr(terminal.line)[3] & termios.ECHO
    assert "Traceback" not in terminal.screen


def test_a_plugin_that_insists_prompts_before_the_tui_opens_and_never_after(site):
    server = site.serve()
    config = site.kubeconfig(server.url, plugin(site.folder, ASKING, interactiveMode="Always"))
    with on_a_terminal("tui", "--kubeconfig", config, "--watch", "--interval", "1") as terminal:
        terminal.answer("One-time code: ", f"{TOKEN}\n")
        assert FULL_SCREEN not in terminal.screen.partition("One-time code")[0]
        wait_until(lambda: terminal.has_shown("") and [r.route for r in server.seen].count("/readyz") > 1, "two runs")
        terminal.answer(FULL_SCREEN, "q")
        assert terminal.status() == 0
    assert runs(site) == [True]


def test_without_a_terminal_a_plugin_that_needs_one_is_not_run(site):
    result = site.check(site.serve().url, user=counted(site, interactiveMode="Always"))
    result.assert_cause("kubeconfig.plugin-failed", "needs a terminal")
    assert not (site.folder / "plugin.runs").exists()


def test_the_deadline_starts_after_the_plugin(site, monkeypatch):
    from doctor.engine.run import Run

    execute, given = Run.execute, []
    monkeypatch.setattr(Run, "execute", lambda run, *rest: given.append((runs(site), rest[0])) or execute(run, *rest))
    site.check(site.serve().url, "--timeout", "60", user=counted(site, f"sleep 1; {issuing(token=TOKEN)}"))
    assert given == [([False], pytest.approx(60, abs=0.9))]


@pytest.mark.parametrize(
    ("script", "answer", "times"),
    [
        (issuing(token=TOKEN), empty_cluster, 1),
        (issuing(token=TOKEN, expirationTimestamp="2999-01-01T00:00:00Z"), empty_cluster, 1),
        (issuing(token=TOKEN, expirationTimestamp="2001-01-01T00:00:00+02:00"), empty_cluster, 2),
        (issuing(token=TOKEN), lambda request: request.reply(401), 2),
        ("exit 1", empty_cluster, 2),
    ],
    ids=["no end", "current", "expired", "rejected", "failed"],
)
def test_a_second_run_asks_again_only_when_it_must(site, script, answer, times):
    request = Request(kubeconfig=str(site.kubeconfig(site.serve(answer).url, counted(site, script))), probe_timeout=30)
    diagnose(request)
    diagnose(replace(request, timeout=61))
    assert len(runs(site)) == times
    assert TOKEN not in repr(request) + repr(request.sign_ins)
