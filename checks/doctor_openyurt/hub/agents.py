"""Which clients the hub caches for."""

import re
from collections.abc import Iterator

from doctor_openyurt.hub.versions import DOTTED_LAYOUT, MULTIPLEXER, RAVEN_AGENT, READINESS_GATE, Version

HUB = "yurthub"
HUB_PROGRAMS = (HUB, "yurt-hub")
MULTIPLEXER_PREFIX = "multiplexer-proxy-"
FORMER_DEFAULTS = (MULTIPLEXER_PREFIX, "leader-yurthub")
CONFIG_NAME = "yurt-hub-cfg"
CONFIG_LABEL = "openyurt.io/configmap-name"
_ALWAYS = ("kubelet", "kube-proxy", "flanneld", "coredns", "yurttunnel-agent", HUB)


def default_agents(version: Version, node: str) -> set[str]:
    by_version = {
        "leader-yurthub": DOTTED_LAYOUT <= version < READINESS_GATE,
        "raven-agent-ds": version >= RAVEN_AGENT,
        MULTIPLEXER_PREFIX + node: version >= MULTIPLEXER,
    }
    return {*_ALWAYS, *(agent for agent, is_default in by_version.items() if is_default)}


def listed_agents(setting: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, setting.split(",")))))


def meant_by(entry: str) -> list[str]:
    """The names that an entry which can never match was probably meant as. None can be told for a glob."""
    names = [word.partition("/")[0].strip("\"'[]") for word in re.split(r"[\s;，]+", entry.lower())]  # noqa: RUF001
    return [name for name in names if name == "*" or re.fullmatch(r"\w[\w.-]*", name)]


def dead_entries(setting: str) -> Iterator[tuple[str, str]]:
    """Each entry that matches no client, and why; but not those that another entry makes up for."""
    entries = listed_agents(setting)
    for entry in entries if "*" not in entries else ():
        if (meant := meant_by(entry)) and set(meant) <= {*entries, *_ALWAYS}:
            continue
        if re.search(r"[\"'\[\]]", entry):
            yield entry, "quotes and brackets are taken as part of the name"
        elif re.search(r"[*?]", entry):
            yield entry, "only a whole entry * is a wildcard"
        elif "/" in entry:
            yield entry, "a client's name ends before the first slash of its User-Agent"
        elif entry != entry.lower():
            yield entry, "client names are lowercased, and entries are not"
        elif len(meant) > 1:
            yield entry, "only a comma separates entries"


def corrected(setting: str) -> str:
    dead = dict(dead_entries(setting))
    names = [name for entry in listed_agents(setting) for name in (entry in dead and meant_by(entry)) or [entry]]
    return ",".join(dict.fromkeys(names))
