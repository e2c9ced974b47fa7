"""The logins behind --member and --member-context."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from doctor.evidence.describe import Describer
from doctor.evidence.scrub import Scrubber
from doctor.live.kubeconfig import load_login
from doctor.live.login import Login
from doctor.model.errors import BadInput
from doctor.model.subject import member_cluster


def _by_member(flag: str, what: str, pairs: Sequence[str], scrub: Scrubber) -> dict[str, str]:
    values: dict[str, str] = {}
    for pair in pairs:
        name, _, value = (part.strip() for part in pair.partition("="))
        name = name.lower()
        if not (value and re.fullmatch(r"[a-z0-9][a-z0-9.-]*", name)):
            raise BadInput(f"{flag} {scrub(pair)!r}: not NAME={what}, where NAME is the member's name in Karmada")
        if values.setdefault(name, value) != value:
            raise BadInput(f"{flag} is given twice for {name}")
    return values


def member_logins(
    kubeconfigs: Sequence[str], contexts: Sequence[str], main: str | None, scrub: Scrubber, describe: Describer
) -> list[Login]:
    """A member with only a context is looked up in `main`, the file of --kubeconfig."""
    files = _by_member("--member", "KUBECONFIG", kubeconfigs, scrub)
    chosen = _by_member("--member-context", "CONTEXT", contexts, scrub)
    logins = []
    for name in files | chosen:
        login = load_login(member_cluster(name), files.get(name, main), chosen.get(name), scrub, describe)
        login.target = replace(login.target, member=name)
        logins.append(login)
    return logins
