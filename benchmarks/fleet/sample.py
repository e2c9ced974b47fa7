"""What the healthy lab's Karmada and one member answer, unredacted but for credentials.

To take it again: fixtures/lab/enter .venv/bin/python -m benchmarks.fleet.sample
"""

import gzip
import json
import os
from collections.abc import Callable
from pathlib import Path

from fixtures.faults.health import wait_healthy
from fixtures.faults.lab import Lab
from fixtures.faults.runner import turn
from fixtures.faults.shell import Json

FILE = Path(__file__).with_name("lab-answers.json.gz")
_NOT_TAKEN = {"events", "certificatesigningrequests", "componentstatuses"}
_KEPT_NAMESPACES = {"secrets": "karmada-cluster", "configmaps": "kube-public"}


def load() -> dict[str, Json]:
    """For `karmada` and `member`: `pages`, the text of each path, and `lists`, the items of each collection."""
    return json.loads(gzip.decompress(FILE.read_bytes()))


def _harmless(plural: str, item: Json) -> Json:
    if plural == "secrets":
        item["data"] = dict.fromkeys(item["data"], "")
    elif plural == "configmaps":
        item["data"] = {"kubeconfig": ""}
    elif plural == "customresourcedefinitions":
        for version in item["spec"]["versions"]:
            version.pop("schema")
            version.pop("additionalPrinterColumns", None)
    if plural in ("secrets", "customresourcedefinitions"):
        item["metadata"].pop("annotations", None)
    return item


def _answers(read: Callable[[str], str]) -> Json:
    pages = {path: read(path) for path in ("/api", "/apis", "/version", "/readyz")}
    versions = [version["groupVersion"] for g in json.loads(pages["/apis"])["groups"] for version in g["versions"]]
    lists = {}
    for root in "/api/v1", *(f"/apis/{version}" for version in versions):
        pages[root] = read(root)
        for resource in json.loads(pages[root])["resources"]:
            if "list" in resource["verbs"] and (plural := resource["name"]) not in _NOT_TAKEN:
                lists[f"{root}/{plural}"] = [
                    _harmless(plural, item)
                    for item in json.loads(read(f"{root}/{plural}"))["items"]
                    if plural not in _KEPT_NAMESPACES or item["metadata"]["namespace"] == _KEPT_NAMESPACES[plural]
                ]
    return {"pages": pages, "lists": lists}


def main() -> None:
    lab = Lab(Path(os.environ["LAB"]))
    with turn(lab.folder):
        wait_healthy(lab, timeout=60)
        sample = {"karmada": _answers(lab.karmada.raw), "member": _answers(lab.cluster("member1").raw)}
    FILE.write_bytes(gzip.compress(json.dumps(sample).encode(), mtime=0))


if __name__ == "__main__":
    main()
