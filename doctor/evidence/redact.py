"""Makes API objects safe to keep. Keys and list positions survive; values that may be secret do not."""

import re
from collections.abc import Iterable, Mapping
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


class Redactor:
    def __init__(self, scrub: Scrubber, describe: Describer, safe_paths: Mapping[str, Iterable[str]]) -> None:
        """`safe_paths` maps `plural.group` to the dotted paths whose strings are kept. Lists add no step to a path."""
        self._scrub = scrub
        self._describe = describe
        self._safe = {resource: {*paths, *_ALWAYS_SAFE} for resource, paths in safe_paths.items()}

    def __call__(self, resource: Resource, raw: dict[str, Any]) -> dict[str, Any]:
        safe = self._safe.get(str(resource), {*_ALWAYS_SAFE})
        raw["metadata"].pop("managedFields", None)
        if resource.plural == "customresourcedefinitions":
            _drop_schemas(raw.get("spec", {}))
        if str(resource) in ("secrets", "configmaps"):
            redacted = self._data_holder(raw, safe, encoded=resource.plural == "secrets")
        else:
            redacted = self._kept(raw) if resource.group in _BUILT_IN_GROUPS else self._hidden(raw, "", safe)
        # Objects are told apart by name, and an Event's name can have the shape of a bootstrap token.
        redacted["metadata"].update(
            (key, raw["metadata"][key]) for key in ("name", "namespace") if key in raw["metadata"]
        )
        return redacted

    def _data_holder(self, raw: dict[str, Any], safe: set[str], encoded: bool) -> dict[str, Any]:
        described = {}
        for section in "data", "binaryData", "stringData":
            is_base64 = section == "binaryData" or (encoded and section == "data")
            for key, value in (raw.get(section) or {}).items():
                data = decode_base64(value or "") if is_base64 else (value or "").encode()
                described[key] = msgspec.to_builtins(self._describe.content(data))
                if encoded:
                    self._scrub.remember_named(key, data.decode(errors="replace"))
        return {**self._hidden(raw, "", {*safe, "type"}), "described": described}

    def _hidden(self, value: Any, path: str, safe: set[str]) -> Any:
        if path in safe:
            return self._kept(value)
        if isinstance(value, dict):
            return {key: self._hidden(item, f"{path}.{key}" if path else key, safe) for key, item in value.items()}
        if isinstance(value, list):
            return [self._hidden(item, path, safe) for item in value]
        return REDACTED if value and isinstance(value, str) else value

    def _kept(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._scrub.field(value)
        if isinstance(value, list):
            return [self._kept(item) for item in value]
        if not isinstance(value, dict):
            return value
        kept = {key: self._field(key, item, value) for key, item in value.items()}
        if isinstance(bundle := value.get("caBundle"), str):
            kept["caBundleDescribed"] = msgspec.to_builtins(self._describe.content(decode_base64(bundle)))
        return kept

    def _field(self, key: str, value: Any, parent: dict[str, Any]) -> Any:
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
        return self._hidden(value, key, set()) if key in _FREE_FORM_MAPS else self._kept(value)

    def _annotation(self, name: str, text: str) -> str:
        # JSON in an annotation is a copy of some object: last-applied-configuration, applied overrides.
        is_copy = text.lstrip().startswith(("{", "[")) or _FREE_TEXT_ANNOTATION.search(name)
        is_plain = _OWN_ANNOTATION.search(name) and not is_copy and not is_secret_name(name.rpartition("/")[2])
        return self._scrub.field(text) if is_plain else REDACTED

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


def _drop_schemas(spec: dict[str, Any]) -> None:
    """A CRD's schema is large, and no diagnosis reads it."""
    for holder in spec, *spec.get("versions", ()):
        for key in "schema", "validation", "additionalPrinterColumns":
            holder.pop(key, None)
