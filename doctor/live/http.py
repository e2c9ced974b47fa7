"""HTTP requests with a deadline and a size limit. The only module that knows httpx."""

import asyncio
import ssl
import time
import zlib
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, Protocol

import httpx

from doctor.evidence.failure import FailureKind, unavailable
from doctor.evidence.target import Address
from doctor.live.network_errors import classify
from doctor.version import __version__

MAX_ANSWER_BYTES = 64 << 20
MAX_CONNECTIONS = 12
USER_AGENT = f"fleet-doctor/{__version__}"

Headers = Sequence[tuple[str, str]]


@dataclass
class Response:
    status: int
    headers: Mapping[str, str]
    body: bytes
    clock_offset: float | None


class Stream(Protocol):
    async def read(self, max_bytes: int) -> bytes: ...
    async def write(self, buffer: bytes) -> None: ...


def clock_offset(date: str, sent: float) -> float | None:
    """How far the server's clock is surely ahead, given that it stamped `date` some time since `sent`."""
    try:
        stamped = parsedate_to_datetime(date).timestamp()
    except (ValueError, OverflowError):
        return None
    return float(round(stamped - min(max(stamped, sent - 1), time.time())))


class Http:
    """A connection pool to one server. It never follows a redirect, so credentials reach no other."""

    def __init__(
        self,
        server: str,
        context: ssl.SSLContext,
        timeout: float,
        *,
        headers: Headers = (),
        proxy: str = "",
        unix_socket: str | None = None,
    ) -> None:
        self._server, self._timeout = server, timeout
        self._peer = f"{Address.parse(server)}" + (f" through proxy {Address.parse(proxy)}" if proxy else "")
        transport = httpx.AsyncHTTPTransport(
            verify=context,
            proxy=proxy or None,
            uds=unix_socket,
            trust_env=False,
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=MAX_CONNECTIONS),
        )
        self._client = httpx.AsyncClient(
            transport=transport,
            trust_env=False,
            timeout=None,
            headers=httpx.Headers([("User-Agent", USER_AGENT), ("Accept-Encoding", "gzip"), *headers], "utf-8"),
        )

    async def request(self, method: str, path: str, *, headers: Headers = (), json: object = None) -> Response:
        """Any status is a Response. Raises Unavailable when there is none."""
        sent = time.time()
        with self._classified() as trace:
            async with asyncio.timeout(self._timeout), self._open(method, path, headers, json, trace) as answer:
                offset = clock_offset(answer.headers.get("date", ""), sent)
                return Response(answer.status_code, answer.headers, await self._body(answer), offset)

    @asynccontextmanager
    async def upgrade(self, path: str, headers: Headers) -> AsyncIterator[Stream | Response]:
        """The raw stream after a 101, or the Response that refused it."""
        with self._classified() as trace:
            async with (
                asyncio.timeout(self._timeout) as deadline,
                self._open("GET", path, headers, None, trace) as answer,
            ):
                if answer.status_code != 101:
                    yield Response(answer.status_code, answer.headers, await self._body(answer), None)
                    return
                deadline.reschedule(None)
                yield answer.extensions["network_stream"]

    async def close(self) -> None:
        await self._client.aclose()

    def _open(self, method: str, path: str, headers: Headers, json: object, trace: Any) -> Any:
        return self._client.stream(
            method,
            self._server + path,
            headers=httpx.Headers(list(headers), "utf-8"),
            json=json,
            extensions={"trace": trace},
        )

    @contextmanager
    def _classified(self) -> Iterator[Any]:
        steps = [""]

        async def trace(step: str, _: object) -> None:
            if step.endswith(".started"):
                steps.append(step)

        try:
            yield trace
        except TimeoutError:
            if "connect_tcp" in steps[-1]:
                raise unavailable(
                    FailureKind.CONNECT_TIMEOUT, f"{self._peer}: no connection within {self._timeout:g}s"
                ) from None
            raise unavailable(FailureKind.TIMEOUT, f"{self._peer}: no answer within {self._timeout:g}s") from None
        except httpx.ProxyError as error:
            raise unavailable(FailureKind.PROXY, f"{self._peer}: the proxy answered: {error}") from None
        except (httpx.InvalidURL, httpx.LocalProtocolError):
            # The library's message would quote the offending header, which may be the token.
            raise unavailable(FailureKind.GARBLED, f"{self._peer}: the URL or a header is not valid HTTP") from None
        except (httpx.HTTPError, OSError, UnicodeError) as error:
            raise classify(error, self._peer) from None

    async def _body(self, answer: httpx.Response) -> bytes:
        """httpx would inflate a small answer without bound."""
        inflater = zlib.decompressobj(wbits=31) if answer.headers.get("content-encoding") == "gzip" else None
        body = bytearray()
        async for chunk in answer.aiter_raw():
            try:
                body += inflater.decompress(chunk, MAX_ANSWER_BYTES + 1 - len(body)) if inflater else chunk
            except zlib.error:
                raise unavailable(FailureKind.GARBLED, f"{self._peer}: the answer is not valid gzip") from None
            if len(body) > MAX_ANSWER_BYTES:
                raise unavailable(
                    FailureKind.TOO_LARGE, f"{self._peer}: the answer exceeds the limit of {MAX_ANSWER_BYTES >> 20} MiB"
                )
        return bytes(body)
