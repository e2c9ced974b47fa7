"""Makes API objects safe to keep. Keys and list positions survive; values that may be secret do not."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

import msgspec

from doctor.evidence.describe import Describer, decode_base64
from doctor.evidence.questions import Resource
from doctor.evidence.scrub import REDACTED, Scrubber, is_harmless, is_secret_name

_BUILT_IN_GROUPS = {"", "apps", "autoscaling", "batch", "policy"} | {
    f"{name}.k8s.io"
    for name in (
        *("admissionregistration", "apiextensions", "apiregistration", "certificates", "coordination"),
        *("discovery", "events", "networking", "node", "rbac.authorization", "scheduling", "storage"),
    )
}
_ALWAYS_SAFE = ("apiVersion", "kind", "metadata", "status.conditions")
_OWN_ANNOTATION = re.compile(r"(?:^|\.)(?:kubernetes\.io|k8s\.io|karmada\.io|openyurt\.io|helm\.sh)/")
_FREE_TEXT_ANNOTATION = re.compile(r"snippet|change-cause|description|last-applied")
_FREE_FORM_MAPS = {"httpHeaders", "options", "parameters", "volumeAttributes"}
_SHORT_SECRET_FLAG = re.compile(r"-[pPau]")
_SPECIAL_KEYS = {"annotations", "env", "command", "args", "message", "note", "caBundle", "request", "certificate"}
_SPECIAL_KEYS |= _FREE_FORM_MAPS
_MOST_KEYS_REMEMBERED = 1000


class _Place(dict[str, "_Place | None"]):
    """A path in an object. Each key leads to the place below it, or to None where the strings are safe."""

    def __init__(self, safe: set[str], prefix: str = "") -> None:
        self._safe, self._prefix = {path for path in safe if path.startswith(prefix)}, prefix

    def __missing__(self, key: str) -> "_Place | None":
        path = self._prefix + key
        place = None if path in self._safe else _Place(self._safe, f"{path}.") if self._safe else self
        if len(self) < _MOST_KEYS_REMEMBERED:
            self[key] = place
        return place


_NOTHING_SAFE = _Place(set())


class Redactor:
    def __init__(self, scrub: Scrubber, describe: Describer, safe_paths: Mapping[str, Iterable[str]]) -> None:
        """`safe_paths` maps `plural.group` to the dotted paths whose strings are kept. Lists add no step to a path."""
        self._scrub = scrub
        self._describe = describe
        self._safe_paths = safe_paths
        self._roots: dict[Resource, _Place] = {}

    def __call__(self, resource: Resource, raw: dict[str, Any]) -> dict[str, Any]:
        _date_last_edit(raw["metadata"])
        if resource.plural == "customresourcedefinitions":
            _drop_schemas(raw.get("spec", {}))
        if _holds_data(resource):
            redacted = self._data_holder(raw, self._root(resource), encoded=resource.plural == "secrets")
        else:
            is_built_in = resource.group in _BUILT_IN_GROUPS
            redacted = self._kept(raw) if is_built_in else self._hidden(raw, self._root(resource))
        # Objects are told apart by name, and an Event's name can have the shape of a bootstrap token.
        for key in "name", "namespace":
            if key in raw["metadata"]:
                redacted["metadata"][key] = raw["metadata"][key]
        return redacted

    def _root(self, resource: Resource) -> _Place:
        if (root := self._roots.get(resource)) is None:
            own = ["type"] if _holds_data(resource) else []
            root = self._roots[resource] = _Place({*self._safe_paths.get(str(resource), ()), *_ALWAYS_SAFE, *own})
        return root

    def _data_holder(self, raw: dict[str, Any], root: _Place, encoded: bool) -> dict[str, Any]:
        described = {}
        for section in "data", "binaryData", "stringData":
            is_base64 = section == "binaryData" or (encoded and section == "data")
            for key, value in (raw.get(section) or {}).items():
                data = decode_base64(value or "") if is_base64 else (value or "").encode()
                described[key] = msgspec.to_builtins(self._describe.content(data))
                if encoded:
                    self._scrub.remember_named(key, data.decode(errors="replace"))
        return {**self._hidden(raw, root), "described": described}

    # These two walk every value of every object, so they make no call for one that stays as it is.

    def _hidden(self, value: Any, place: _Place) -> Any:
        if type(value) is list:
            return [self._hidden(item, place) for item in value]
        if type(value) is not dict:
            return REDACTED if value and type(value) is str else value
        hidden = value.copy()
        for key, item in value.items():
            if type(item) is not int:
                below = place[key]
                hidden[key] = self._kept(item) if below is None else self._hidden(item, below)
        return hidden

    def _kept(self, value: Any) -> Any:
        unchanged = self._scrub.unchanged
        if type(value) is not dict:
            if type(value) is list:
                return [self._kept(item) for item in value]
            return self._scrub.field(value) if type(value) is str and value not in unchanged else value
        kept = value.copy()
        for key, item in value.items():
            if key in _SPECIAL_KEYS:
                kept[key] = self._field(key, item, value)
            elif type(item) is str:
                if item not in unchanged:
                    kept[key] = self._scrub.field(item)
            elif type(item) is not int:
                kept[key] = self._kept(item)
        if "caBundle" in value and type(bundle := value["caBundle"]) is str:
            kept["caBundleDescribed"] = msgspec.to_builtins(self._describe.content(decode_base64(bundle)))
        return kept

    def _field(self, key: str, value: Any, parent: dict[str, Any]) -> Any:
        """Only for `_SPECIAL_KEYS`."""
        match key, value:
            case "annotations", dict():
                return {name: self._annotation(name, text) for name, text in value.items()}
            case "env", list():
                return [self._variable(variable, parent) for variable in value]
            case "command" | "args", list():
                return self._arguments(value)
            case "message" | "note", str():
                return self._scrub(value)
            case "caBundle" | "request" | "certificate", str():
                return REDACTED if value else value
        return self._hidden(value, _NOTHING_SAFE) if key in _FREE_FORM_MAPS else self._kept(value)

    def _annotation(self, name: str, text: str) -> str:
        # JSON in an annotation is a copy of some object: last-applied-configuration, applied overrides.
        if not _is_plain_annotation(name) or text.lstrip().startswith(("{", "[")):
            return REDACTED
        return text if text in self._scrub.unchanged else self._scrub.field(text)

    def _variable(self, variable: dict[str, Any], container: dict[str, Any]) -> Any:
        """A value is kept only where it is really a flag: etcd's own settings, or one that the command expands."""
        name, kept = variable["name"], self._kept(variable)
        if value := variable.get("value"):
            self._scrub.remember_named(name, value)
            words = [*(container.get("command") or ()), *(container.get("args") or ())]
            flags = [word.replace(f"$({name})", value) for word in words if f"$({name})" in word]
            is_flag = flags and all(re.match(r"--[\w.-]+=", flag) for flag in flags) and self._arguments(flags) == flags
            is_etcd_setting = name.startswith("ETCD_") and name.endswith(("_URLS", "_FILE", "_BYTES", "_CERT_AUTH"))
            if not is_etcd_setting and (not is_flag or is_secret_name(name)):
                kept["value"] = REDACTED
        return kept

    def _arguments(self, words: list[str]) -> list[str]:
        kept, hide_next = [], False
        for word in words:
            flag, sign, value = word.partition("=")
            is_secret_flag = flag.startswith("-") and " " not in flag and is_secret_name(flag)
            if hide_next and not word.startswith("--") and not is_harmless(word):
                kept.append(REDACTED)
            elif is_secret_flag and not is_harmless(value):
                self._scrub.remember_named(flag, value)
                kept.append(f"{flag}={REDACTED}")
            elif word.startswith("-p") and len(word) > 2 and not sign and not re.fullmatch(r"[a-z-]+", word):
                kept.append(f"-p{REDACTED}")
            else:
                kept.append(self._scrub.field(word))
            hide_next = not sign and (is_secret_flag or bool(_SHORT_SECRET_FLAG.fullmatch(word)))
        return kept


def _holds_data(resource: Resource) -> bool:
    return not resource.group and resource.plural in ("secrets", "configmaps")


@lru_cache(maxsize=1024)
def _is_plain_annotation(name: str) -> bool:
    is_own = _OWN_ANNOTATION.search(name) and not _FREE_TEXT_ANNOTATION.search(name)
    return bool(is_own) and not is_secret_name(name.rpartition("/")[2])


def _date_last_edit(metadata: dict[str, Any]) -> None:
    """managedFields is large, and all that a diagnosis needs of it is the time of the last edit."""
    edits = metadata.pop("managedFields", None) or ()
    if times := [edit["time"] for edit in edits if edit.get("time") and edit.get("subresource") != "status"]:
        metadata["editedAt"] = max(times)


def _drop_schemas(spec: dict[str, Any]) -> None:
    """A CRD's schema is large, and no diagnosis reads it."""
    for holder in spec, *spec.get("versions", ()):
        for key in "schema", "validation", "additionalPrinterColumns":
            holder.pop(key, None)
