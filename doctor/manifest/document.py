"""What the manifests share: names, labels and their YAML form."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import yaml

Json = dict[str, Any]

NAME = "fleet-doctor"
LABELS = {"app.kubernetes.io/name": NAME}


@dataclass(frozen=True)
class Document:
    content: Json
    comment: str = ""


def api_object(api_version: str, kind: str, name: str, namespace: str | None = None, **fields: object) -> Json:
    metadata = {"name": name, **({"namespace": namespace} if namespace else {}), "labels": LABELS}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def own_namespace(name: str, labels: dict[str, str]) -> list[Document]:
    """One that the user named is left out, or `kubectl delete -f` would take all that is in it."""
    namespace = api_object("v1", "Namespace", name)
    namespace["metadata"]["labels"] = LABELS | labels
    return [Document(namespace)] if name in (NAME, f"{NAME}-node") else []


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


_Dumper.add_representer(
    str, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)
)


def as_yaml(content: Json) -> str:
    return yaml.dump(content, Dumper=_Dumper, sort_keys=False, width=120)


def render(documents: Iterable[Document]) -> str:
    parts = []
    for document in documents:
        lines = textwrap.wrap(document.comment, 110, break_on_hyphens=False)
        parts.append("".join(["---\n", *(f"# {line}\n" for line in lines), as_yaml(document.content)]))
    return "".join(parts)
