"""A TLS proxy in front of a real API server, which spoils the answers that a test picks."""

import gzip
import socket
import ssl
import struct
import zlib
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPSConnection
from queue import Empty, SimpleQueue

from tests.support.pki import issue
from tests.support.servers import http_server, tls

LONGEST_STALL = 60
_PAGE = "<!DOCTYPE html><html><body><form action='/sso'>Sign in</form></body></html>"


@dataclass
class Answer:
    status: int
    content_type: str
    body: bytes

    def begin(self, request, headers=None):
        usual = {"Content-Type": self.content_type, "Content-Length": str(len(self.body))}
        request.begin(self.status, usual if headers is None else headers)


def relay(request, answer):
    request.reply(answer.status, answer.body, {"Content-Type": answer.content_type})


def reset(request, _):
    request.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    request.close_connection = True


def reset_in_the_body(request, answer):
    truncate(request, answer)
    reset(request, answer)


def stall(request, _):
    request.server.stopped.wait(LONGEST_STALL)
    request.close_connection = True


def drip(request, answer):
    """Every read succeeds soon, and the answer never ends."""
    answer.begin(request, {"Content-Length": str(len(answer.body) + 10_000)})
    for byte in answer.body.ljust(LONGEST_STALL * 10)[: LONGEST_STALL * 10]:
        if not request.server.stopped.wait(0.1):
            request.wfile.write(bytes([byte]))
    request.close_connection = True


def truncate(request, answer, headers=None):
    answer.begin(request, headers)
    request.wfile.write(answer.body[: len(answer.body) // 2])
    request.close_connection = True


def truncate_unannounced(request, answer):
    """With no length, HTTP cannot tell that half is missing."""
    truncate(request, answer, {"Content-Type": answer.content_type, "Connection": "close"})


def truncate_gzip(request, answer):
    request.reply(answer.status, gzip.compress(answer.body)[:-12], {"Content-Encoding": "gzip"})


def refuse(status, reason, headers=None):
    def fault(request, _):
        message = f'{request.route.rpartition("/")[2]} is forbidden: User "admin" may not' if status == 403 else reason
        request.reply(status, {"kind": "Status", "status": "Failure", "message": message, "code": status}, headers)

    return fault


def page(status, headers=None):
    return lambda request, _: request.reply(status, _PAGE, {"Content-Type": "text/html"} | (headers or {}))


def oversize(request, answer):
    """The real answer, followed by white space without end."""
    answer.begin(request, {"Content-Encoding": "gzip"})
    packer = zlib.compressobj(1, wbits=31)
    request.wfile.write(packer.compress(answer.body) + packer.flush(zlib.Z_FULL_FLUSH))
    block = packer.compress(b" " * (1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH)
    for _ in range(1024):
        request.wfile.write(block)
    request.close_connection = True


def nest(request, answer):
    deep = b'"deep":' + b'{"a":[' * 100_000 + b"]}" * 100_000
    body = answer.body.replace(b"{", b"{" + deep + b",", 1) if answer.body.startswith(b"{") else b"{" + deep + b"}"
    request.reply(answer.status, body)


QUICK_FAULTS = {
    "reset": reset,
    "reset in the body": reset_in_the_body,
    "truncated": truncate,
    "truncated with no length": truncate_unannounced,
    "truncated gzip": truncate_gzip,
    "empty": lambda request, answer: relay(request, Answer(answer.status, answer.content_type, b"")),
    "401": refuse(401, "Unauthorized"),
    "403": refuse(403, "Forbidden"),
    "429": refuse(429, "Too many requests, please try again later.", {"Retry-After": "0"}),
    "500": refuse(500, "etcdserver: request timed out"),
    "503": refuse(503, "the server is currently unable to handle the request"),
    "gateway's 502": page(502),
    "login page": page(200),
    "login redirect": page(302, {"Location": "/sso"}),
    "oversized": oversize,
    "deeply nested": nest,
}
SLOW_FAULTS = {"stalled": stall, "drip-fed": drip}


@contextmanager
def faulty_proxy(api):
    """Set its `choose` to a function from a request to the fault for it, or to None."""
    context, idle = ssl.create_default_context(cadata=api.ca.pem.decode()), SimpleQueue()
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.load_cert_chain(*api.admin.write(api.folder, "proxy"))

    def forward(request):
        try:
            upstream = idle.get_nowait()
        except Empty:
            upstream = HTTPSConnection(api.url.removeprefix("https://"), context=context, timeout=LONGEST_STALL)
        upstream.request("GET", request.path, headers={"Accept": request.headers.get("Accept", "*/*")})
        with closing(upstream.getresponse()) as response:
            answer = Answer(response.status, response.getheader("Content-Type", ""), response.read())
        idle.put(upstream)
        (proxy.choose(request) or relay)(request, answer)

    with http_server(forward, tls(issue("proxy", api.ca, names=["127.0.0.1"]))) as proxy:
        proxy.choose = lambda _: None
        proxy.kubeconfig = api.write_kubeconfig(api.folder / "proxy.config", {"server": proxy.url}, {"token": "any"})
        yield proxy
    while not idle.empty():
        idle.get().close()
