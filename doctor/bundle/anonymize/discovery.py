"""Finds the names in a recording by the fields and phrases that they stand in, whatever the question or kind."""

import re
from collections.abc import Iterator
from functools import lru_cache

from doctor.bundle.anonymize.vocabulary import PUBLIC_DOMAINS, TOP_LEVEL_DOMAINS
from doctor.evidence.descriptions import is_ip

# Fields are compared in lower case, without dashes and underscores.
_NAME_FIELD = re.compile(
    r"(?:target|exclude|static)?clusters?(?:names?)?|members?(?:name)?|exclude|context|candidates|like|through"
    r"|(?:nominated)?node(?:name)?|(?:as)?users?(?:name)?|asgroups|impersonates(?:groups)?|organizations|commonname"
    r"|machineid|systemuuid|providerid"
)
_HOST_FIELD = re.compile(r"host(?:name)?s?|dnsnames|(?:tls)?servername|externalname|(?:external)?address|endpoint")
_NAMED_KINDS = {"Cluster", "Node", "NodePool", "User", "Group"}
_LISTS_OF_NAMED = {"clusters", "contexts", "users", "requiredclusters"}
_DISTINGUISHED_PART = re.compile(r"(?:^|[,+])(?!C=)[A-Z0-9.]+=((?:\\.|[^,+\\])+)")
_NAME_IN_TEXT = re.compile(
    r"(?:--(?:cluster-name|hostname-override|node-name)=|karmada-es-|/clusters/|/nodes(?:\.v1\.core)?/|system:node:|system:karmada:agent:"
    r"|/home/|/Users/|\\Users\\|\b[Cc]luster\(|\b[Uu]ser \\?\"|\b(?:cluster|clusterName|node|nodeName)(?:=|\": ?)\\?\")"
    r"(\w[\w.@:-]*)"
)
# Only a digit tells these from prose.
_NUMBERED_CLUSTER = re.compile(r"(?:\b[Cc]luster:? |scheduler-estimator-)([a-z][a-z-]*\d[a-z0-9-]*)(?![\w/])")
_HOST_IN_TEXT = re.compile(r"(?:://(?:[^\s/@]*@)?|\blookup )([A-Za-z0-9][\w.-]*)")
_DOTTED = re.compile(r"(?<![\w.+-])([\w.+-]{1,64}@)?((?:[A-Za-z0-9][\w-]{0,62}\.){1,12}([a-z]{2,11}))(?![\w(-]|\.\w)")
DIGEST = re.compile(r"(?<![0-9A-Fa-f])[0-9A-Fa-f]{64}(?![0-9A-Fa-f])")
# A uid, a version or a time. No phrase fits in one.
_STAMP = re.compile(r"[0-9a-fTZ:-]+")
# Programs fill these, with another value in each object.
_STAMPED = frozenset({"uid", "permanentid", "resourceversion"})
_WHOLE_VALUE = re.compile(r"\w[\w.-]{4,62}")


@lru_cache(maxsize=4096)
def _as_field(key: str) -> str:
    return key.rpartition("/")[2].lower().replace("_", "").replace("-", "")


@lru_cache(maxsize=4096)
def _tells(field: str) -> bool:
    """Whether the field says what its text is."""
    is_named = _NAME_FIELD.fullmatch(field) or _HOST_FIELD.fullmatch(field)
    return bool(is_named) or field in ("namespace", "subject", "issuer", "holderidentity")


class Discovery:
    def __init__(self) -> None:
        self.texts: set[str] = set()
        self._silent_keys: set[str] = set()
        self._names: set[str] = set()
        self._hosts: set[str] = set()
        self._namespaces = {"default"}
        self._in_cluster: set[str] = set()

    def visit(self, value: object, field: str = "") -> None:
        if isinstance(value, str):
            self._visit_text(value, field)
        elif isinstance(value, dict):
            self._visit_fields(value, field)
        elif isinstance(value, (list, tuple)):
            for item in value:
                self.visit(item, field)

    def _visit_fields(self, value: dict[str, object], field: str) -> None:
        """This meets every value of every object, so it makes no call for a known text in an ordinary field."""
        if "name" in value or "metadata" in value:
            self._visit_own_name(value, field)
        texts, silent = self.texts, self._silent_keys
        for key, item in value.items():
            if key in silent:
                if (kind := type(item)) is int or (kind is str and item in texts):
                    continue
            else:
                self._visit_text(key, "")
                silent.update(() if _tells(_as_field(key)) else [key])
            self.visit(item, _as_field(key))

    def _visit_own_name(self, value: dict[str, object], field: str) -> None:
        metadata, resource = value.get("metadata"), value.get("resource")
        name = metadata.get("name") if isinstance(metadata, dict) else value.get("name")
        kind = resource.get("kind") if isinstance(resource, dict) else value.get("kind")
        if isinstance(name, str) and (str(kind) in _NAMED_KINDS or field in _LISTS_OF_NAMED):
            self._names.add(name)
        elif isinstance(name, str) and (kind in ("Service", "Pod") or field == "service"):
            self._in_cluster.add(name)

    def _visit_text(self, text: str, field: str) -> None:
        if field in _STAMPED and _STAMP.fullmatch(text):
            return
        if _tells(field):
            self._visit_telling(text, field)
        if text not in self.texts:
            self.texts.add(text)
            if not _STAMP.fullmatch(text):
                self._visit_prose(text)

    def _visit_telling(self, text: str, field: str) -> None:
        if field == "namespace":
            self._namespaces.add(text)
        elif field in ("subject", "issuer") and "://" not in text and not DIGEST.fullmatch(text):
            parts = [part.replace("\\", "") for part in _DISTINGUISHED_PART.findall(text)]
            self._names.update(parts or [text], _DISTINGUISHED_PART.findall(text))
        elif field == "holderidentity":
            self._hosts.add(text.partition("_")[0])
        elif _NAME_FIELD.fullmatch(field):
            self._names.add(text)
        elif _HOST_FIELD.fullmatch(field) and "/" not in text and not is_ip(text):
            self._hosts.add(text.partition(":")[0])

    def _visit_prose(self, text: str) -> None:
        self._names.update(name.rstrip(".:-") for name in _NAME_IN_TEXT.findall(text))
        self._names.update(_NUMBERED_CLUSTER.findall(text))
        self._hosts.update(_HOST_IN_TEXT.findall(text))
        for mailbox, host, ending in _DOTTED.findall(text):
            if ending in TOP_LEVEL_DOMAINS:
                self._hosts.add(host)
                self._names.update([mailbox + host] if mailbox else [])

    def names(self) -> set[str]:
        """In lower case, each to be replaced wherever it stands as a whole."""
        found = {part for host in self._hosts for part in self._parts_of_host(host)}
        for name in self._names:
            if re.fullmatch(r"[\w*.-]+", name):
                found.update(self._parts_of_host(name) if "." in name else [name])
            # What follows these prefixes is a role, a namespace, or a name that is found by itself.
            elif not name.startswith(("system:", "kubeadm:")):
                found.update([name, *re.findall(r"(?<=/)[\w.-]+$", name)])
        return {name.lower() for name in found if re.search(r"[^\W\d]|\d{6}", name)}

    def whole_values(self) -> Iterator[str]:
        """Where a misspelling of a name would stand."""
        return map(str.lower, filter(_WHOLE_VALUE.fullmatch, self.texts))

    def _parts_of_host(self, host: str) -> Iterator[str]:
        """The name and its parent domains, so that a wildcard still matches. Service names stay as their objects do."""
        host = host[-253:].lower().strip("*.")
        # YurtHub's folders, RESOURCE.VERSION.GROUP, must go on matching its RESTMapper's keys.
        host = re.sub(r"^[a-z]+\.v\d+(?:(?:alpha|beta)\d+)?\.(?=.+\.)", "", host)
        if service := re.search(r"\.(?:svc|pod)(?:\.|$)", host):
            host = host[service.end() :]
        elif host in self._in_cluster or ("." in host and host.rpartition(".")[2] in self._namespaces):
            return
        if (
            not host
            or is_ip(host)
            or DIGEST.fullmatch(host)
            or any(f".{host}".endswith(f".{domain}") for domain in PUBLIC_DOMAINS)
        ):
            return
        labels = host.split(".")
        yield from (".".join(labels[start:]) for start in range(max(len(labels) - 1, 1)))
