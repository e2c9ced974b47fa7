"""Fetches and decodes a list of answers, and nothing else: python bare_client.py PLAN.json

It has the doctor's HTTP library, JSON decoder and garbage collection, and opens one connection to each member. It
knows every path beforehand, but like any client it reads the pages of one list in turn.
"""

import asyncio
import gc
import json
import ssl
import sys
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import httpx
import msgspec

METADATA = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"


def connect(site: dict) -> httpx.AsyncClient:
    context = ssl.create_default_context(cadata=site["ca"])
    return httpx.AsyncClient(base_url=site["url"], verify=context, trust_env=False, timeout=60)


async def fetch(client: httpx.AsyncClient, requests: Iterable[dict]) -> None:
    for request in requests:
        headers = {"Accept": METADATA if request["metadata_only"] else "application/json"}
        headers |= {"Authorization": f"Bearer {request['token']}"} if request["token"] else {}
        response = await client.get(request["target"], headers=headers)
        if response.status_code != request["status"]:
            sys.exit(f"{request['target']}: HTTP {response.status_code}")
        if "json" in response.headers["content-type"]:
            msgspec.json.decode(response.content)


async def main(plan: dict) -> None:
    karmada, *others = plan["sites"]
    lists, members = iter(sorted(karmada["chains"], key=len, reverse=True)), iter(others)

    async def ask_karmada() -> None:
        async with connect(karmada) as client:
            for pages in lists:
                await fetch(client, pages)

    async def ask_members() -> None:
        for member in members:
            async with connect(member) as client:
                await fetch(client, chain(*member["chains"]))

    await asyncio.gather(*(ask() for ask in (ask_karmada, ask_members) for _ in range(plan["in_flight"])))


if __name__ == "__main__":
    gc.set_threshold(50_000)
    asyncio.run(main(json.loads(Path(sys.argv[1]).read_text())))
