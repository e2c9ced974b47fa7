"""Runs the credential plugins before the deadline starts, and each only once."""

import asyncio
import os
import sys
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from doctor.evidence.failure import Unavailable
from doctor.evidence.target import DefectKind
from doctor.live.exec_plugin import invocation, run_plugin
from doctor.live.kubeconfig_files import find_kubeconfig
from doctor.live.login import Issued, Login
from doctor.model.errors import BadInput

PROMPT_TIMEOUT = 300

Remembered = dict[bytes, object]
"""What each plugin gave or how it failed, kept in memory from one run to the next."""


def can_prompt() -> bool:
    return os.isatty(0) and sys.stderr.isatty()


def insists_on_a_terminal(kubeconfigs: Iterable[str | None]) -> bool:
    """Whether a plugin has `interactiveMode: Always`. A quick look, which leaves pipes and mistakes to the run."""
    paths = list(kubeconfigs)
    if not all(path is None or os.path.isfile(os.path.expanduser(path)) for path in paths):
        return False
    try:
        plugins = [user.entry.exec for path in paths for user in find_kubeconfig(path, None).users.values()]
    except BadInput:
        return False
    return any(plugin and plugin.interactive_mode == "Always" for plugin in plugins)


async def sign_in(logins: Iterable[Login], remembered: Remembered, run_timeout: float, prompts: bool) -> None:
    """Leaves the outcome on each login. Those with the same plugin, arguments and environment share one."""
    alike: dict[bytes, list[Login]] = {}
    for login in logins:
        if login.plugin and all(defect.kind is DefectKind.LISTED_FILE_MISSING for defect in login.target.defects):
            alike.setdefault(invocation(login), []).append(login)
    prompts = prompts and can_prompt()

    async def settle(key: bytes, sharing: list[Login]) -> None:
        outcome = remembered.get(key)
        if not (isinstance(outcome, Unavailable) or (isinstance(outcome, Issued) and _lasts(outcome, run_timeout))):
            try:
                outcome = await run_plugin(sharing[0], PROMPT_TIMEOUT if prompts else run_timeout / 2, prompts)
            except Unavailable as error:
                outcome = error
        remembered[key] = outcome
        for login in sharing:
            login.issued = outcome

    if prompts:
        for key, sharing in alike.items():
            await settle(key, sharing)
    else:
        await asyncio.gather(*(settle(key, sharing) for key, sharing in alike.items()))


def forget_failures(remembered: Remembered, rejected: Iterable[Login]) -> None:
    """So that the next run asks again."""
    stale = {invocation(login) for login in rejected if login.plugin}
    for key in stale | {key for key, outcome in remembered.items() if isinstance(outcome, Unavailable)}:
        remembered.pop(key, None)


def _lasts(issued: Issued, seconds: float) -> bool:
    end = issued.expiration_timestamp
    return not end or end > datetime.now(UTC) + timedelta(seconds=seconds)
