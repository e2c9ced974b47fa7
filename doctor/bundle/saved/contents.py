"""The objects and logs in the saved files of one cluster, and which lists among them are known to be whole."""

from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from doctor.bundle.saved.documents import Log, decode_text, parse_documents, split_logs
from doctor.evidence.questions import Resource
from doctor.model.errors import BadInput

Json = dict[str, Any]

_DUMPED = {
    *("nodes", "events", "replication-controllers", "services"),
    *("daemonsets", "deployments", "replicasets", "pods"),
}
_NOT_OBJECTS = "not the output of `kubectl get -o yaml`, `-o json` or `kubectl cluster-info dump`"


def _resource(api_version: object, kind: object) -> Resource:
    """Guesses the plural as client-go does when it has no discovery."""
    if not (isinstance(api_version, str) and isinstance(kind, str) and api_version and kind):
        raise BadInput(f"{_NOT_OBJECTS}: an object has no apiVersion or kind. Is it cut off?")
    group, _, version = api_version.rpartition("/")
    name = kind.lower()
    if name.endswith("y") and name[-2:-1] not in "aeiou":
        name = f"{name[:-1]}ie"
    elif name.endswith("s"):
        name = "endpoint" if name == "endpoints" else f"{name}e"
    return Resource(group, version, f"{name}s", kind)


@dataclass
class Contents:
    objects: dict[Resource, dict[tuple[str, str], Json]] = field(default_factory=dict)
    whole: set[tuple[Resource, str | None]] = field(default_factory=set)
    """Only a dump's lists: nothing in the output of `kubectl get` says whether it was filtered."""
    logs: list[Log] = field(default_factory=list)

    def add_file(self, name: str, data: bytes, is_alone: bool) -> None:
        """Among other files, text that holds no object is passed over: notes, tables and plain logs."""
        path = PurePosixPath(name)
        text, logs = split_logs(decode_text(data))
        self.logs += logs
        if not is_alone and path.suffix.lower() in (".txt", ".log") and not text.startswith(("apiVersion:", "{\n")):
            return
        for document in parse_documents(text):
            if not isinstance(document, dict):
                raise BadInput(_NOT_OBJECTS)
            if document.get("kind") == "Config":
                raise BadInput("it is a kubeconfig, not saved objects; give it as --kubeconfig")
            if document.keys() >= {"schema", "findings"}:
                raise BadInput("it is a report, with no evidence to diagnose; `doctor merge` shows it in any format")
            if "items" in document and "name" not in _metadata(document):
                self._add_list(document, path)
            else:
                self._add_object(_resource(document.get("apiVersion"), document.get("kind")), document)

    def _add_list(self, document: Json, path: PurePosixPath) -> None:
        items = document["items"] or []
        if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
            raise BadInput(f"{_NOT_OBJECTS}: its items are no objects")
        # kubectl prints `kind` after `items`, so a YAML list that was cut off has none.
        outer = _resource(document.get("apiVersion"), document.get("kind"))
        own = outer if outer.kind == "List" else _resource(outer.api_version, outer.kind.removesuffix("List"))
        for item in items:
            is_typed = own is not outer and "kind" not in item
            self._add_object(own if is_typed else _resource(item.get("apiVersion"), item.get("kind")), item)
        if own is not outer and path.stem in _DUMPED and not _metadata(document).get("continue"):
            namespace = None if own.kind == "Node" else path.parent.name
            if namespace != "" and all(_metadata(item).get("namespace") == namespace for item in items):
                self.whole.add((own, namespace))

    def _add_object(self, resource: Resource, item: Json) -> None:
        name, namespace = _metadata(item).get("name"), _metadata(item).get("namespace") or ""
        if not (name and isinstance(name, str) and isinstance(namespace, str)):
            raise BadInput(f"{_NOT_OBJECTS}: an object has no name")
        first = self.objects.setdefault(resource, {}).setdefault((namespace, name), item)
        if _metadata(first).get("uid") != _metadata(item).get("uid"):
            raise BadInput(f"{resource.kind} {name} was saved twice, with different UIDs; give one cluster at a time")


def _metadata(item: Json) -> Json:
    return metadata if isinstance(metadata := item.get("metadata"), dict) else {}
