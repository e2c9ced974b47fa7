"""The way from this machine to a target, step by step: DNS, TCP, TLS, HTTP."""

import re
from collections.abc import AsyncIterator
from datetime import timedelta

from doctor import (
    HERE,
    HOST,
    Address,
    Connect,
    Evidence,
    Failure,
    FailureKind,
    Finding,
    Fix,
    Handshake,
    HttpGet,
    Link,
    Outage,
    Problem,
    Quote,
    Resolve,
    Route,
    Severity,
    Skip,
    Target,
    Unavailable,
    check,
    is_ip,
    kube,
)
from doctor.text import duration, listing
from doctor_kubernetes.connections import BROKEN
from doctor_kubernetes.scope import targets

NAME_NOT_RESOLVED = Problem(
    "endpoint.name-not-resolved",
    severity=Severity.FAIL,
    why="The server's name has no address on this machine, so no connection is even tried.",
    signatures=[
        r"lookup (?![\w.-]*etcd)(?P<host>[\w.-]+)(?: on (?P<resolver>\S+))?: "
        r"(?:no such host|server misbehaving|Temporary failure)"
    ],
    confirm="endpoint {address}",
)
REFUSED = Problem(
    "endpoint.refused",
    severity=Severity.FAIL,
    why="The machine answers but nothing accepts connections on that port: the port is wrong, the server is down, "
    "its Service has no ready pod, or a firewall rejects it.",
    signatures=[
        r"The connection to the server (?!localhost:8080)(?P<address>\S+) was refused",
        r"dial tcp (?P<address>\S+)(?<!:2379): (?:connect|getsockopt): connection refused",
    ],
    confirm="endpoint {address}",
)
FILTERED = Problem(
    "endpoint.filtered",
    severity=Severity.FAIL,
    why="Packets get no answer at all. A firewall or security group drops them, or the machine is off.",
    signatures=[
        r"dial tcp (?P<address>\S+)(?<!:2379): (?:i/o timeout|connect: (?:connection|operation) timed out)",
        r"request canceled while waiting for connection",
    ],
    symptoms=[r"Client\.Timeout exceeded while awaiting headers", r"Waiting to perform the TLS Bootstrap"],
    confirm="endpoint {address}",
)
NO_ROUTE = Problem(
    "endpoint.no-route",
    severity=Severity.FAIL,
    why="This machine or a router says that the address cannot be reached. It is usually a private address of "
    "another network, or a firewall that rejects with `host prohibited`.",
    signatures=[r"(?:dial tcp (?P<address>\S+): )?connect: (?:no route to host|network is unreachable)"],
    confirm="endpoint {address}",
)
PROXY_FAILED = Problem(
    "endpoint.proxy-failed",
    severity=Severity.FAIL,
    why="Requests go through a forward proxy, which is down or does not open a tunnel to the server.",
    signatures=[r"proxyconnect tcp: (?:dial tcp (?P<proxy>\S+:\d+): )?[\w/: ]*"],
)
TLS_FAILED = Problem(
    "endpoint.tls-failed",
    severity=Severity.FAIL,
    why="The port accepts connections, but no TLS session comes of them.",
    signatures=[
        r"server gave HTTP response to HTTPS client",
        r"TLS handshake timeout",
        r"first record does not look like a TLS handshake",
    ],
    confirm="endpoint {address}",
)
NOT_AN_API = Problem(
    "endpoint.not-an-api-server",
    severity=Severity.FAIL,
    why="Something other than a Kubernetes API server answers there, such as a login page, an ingress or a "
    "load balancer with nothing behind it.",
    signatures=[
        r"invalid character '<' looking for beginning of value",
        r"couldn't get version/kind; json parse error",
        r"Client sent an HTTP request to an HTTPS server",
    ],
)
HTTP_ERROR = Problem(
    "endpoint.http-error",
    severity=Severity.FAIL,
    why="The connection works, but the server or a gateway in front of it answers with an error.",
)
NOT_READY = Problem(
    "endpoint.not-ready",
    severity=Severity.FAIL,
    why="The API server runs but fails one of its own readiness checks, so load balancers and Services drop it.",
    symptoms=[r"readyz check failed", r"\[-\](?P<check>\S+) failed: reason withheld"],
    confirm="check --host-kubeconfig {host_kubeconfig}",
)
CLOCK_SKEW = Problem(
    "endpoint.clock-skew",
    severity=Severity.WARN,
    why="Certificates and tokens are valid from and until a time, so clocks that disagree reject good ones.",
)

MOST_SKEW = timedelta(minutes=1)


async def address_of(see: Evidence, target: Target) -> Address:
    if not target.address:
        raise Unavailable(Failure(FailureKind.KUBECONFIG, "the kubeconfig names no usable server", target.cluster))
    return target.address


async def _server_faults(see: Evidence, target: Target) -> list[Link]:
    """What the host may show to be wrong with the pods behind the target."""
    server = await see.optional(kube.api_server_of(see, target.cluster))
    return (server and await see.optional(kube.outage_links(see, server))) or []


@check(for_each=targets)
async def endpoint_dns(target: Target, see: Evidence) -> AsyncIterator[Finding]:
    """The server's name resolves."""
    host = (await address_of(see, target)).host
    if is_ip(host) or target.proxy:
        raise Skip("the proxy resolves the name" if target.proxy else "the address is an IP address")
    failure = await see.attempt(Resolve(host))
    if not isinstance(failure, Failure):
        return
    if failure.kind is not FailureKind.NO_SUCH_HOST:
        raise Unavailable(failure)
    is_internal = re.search(r"\.svc(\.|$)", host)
    yield NAME_NOT_RESOLVED.found(
        target,
        f"{host} is a Service name, which resolves only inside its cluster"
        if is_internal
        else f"{host} does not resolve",
        evidence=[Quote("DNS lookup", HERE, failure.detail)],
        fix=Fix(
            "Use the Service's NodePort or load balancer address, or run the doctor inside that cluster."
            if is_internal
            else "Check the name's spelling, and that this machine uses the DNS server (or VPN) that knows it."
        ),
        blocks=[Outage(target.cluster)],
    )


@check(for_each=targets)
async def endpoint_tcp(target: Target, see: Evidence) -> AsyncIterator[Finding]:
    """The server's port accepts connections."""
    address = await address_of(see, target)
    failure = await see.attempt(Connect(address, target.cluster))
    if not isinstance(failure, Failure):
        return
    evidence = [Quote("TCP connection", HERE, failure.detail)]
    if failure.kind is FailureKind.PROXY:
        evidence.append(Quote(target.proxy_source, HERE, target.proxy))
        bypass = "remove proxy-url" if target.proxy_source == "proxy-url" else f"add {address.host} to NO_PROXY"
        problem, summary = PROXY_FAILED, f"The proxy in {target.proxy_source} does not connect to {address}"
        fix = Fix(f"Repair the proxy or its login or, if the server can be reached without it, {bypass}.")
    elif failure.kind is FailureKind.REFUSED:
        problem, summary = REFUSED, f"{address} refuses connections"
        hint = " If it runs as pods, give --host-kubeconfig." if target.is_api and HOST not in see.targets else ""
        fix = Fix(f"Check the port, and that the server runs and listens on {address.host}.{hint}")
    elif failure.kind is FailureKind.CONNECT_TIMEOUT:
        problem, summary = FILTERED, f"{address} does not answer: a firewall drops the packets, or the machine is off"
        fix = Fix(f"Open TCP port {address.port} to this machine in every firewall and security group on the way.")
        if other := await _other_open_port(see, target, address):
            summary = f"Port {address.port} of {address.host} is filtered: it times out while port {other.port} answers"
            evidence.append(Quote("TCP connection", HERE, f"{other}: connected"))
    elif failure.kind is FailureKind.NO_ROUTE:
        problem, summary = NO_ROUTE, f"This machine has no route to {address}"
        fix = Fix("Join the server's network (VPN, bastion, proxy-url), or use an address that is reachable from here.")
    else:
        raise Unavailable(failure)
    if problem is not PROXY_FAILED and (exposure := await see.optional(_exposure(see, target, address))):
        evidence.append(exposure[0])
        fix = exposure[1] or fix
    yield problem.found(
        target,
        summary,
        evidence=evidence,
        fix=fix,
        explained_by=await _server_faults(see, target) if problem in (REFUSED, FILTERED) else [],
        blocks=[Outage(target.cluster)],
    )


async def _other_open_port(see: Evidence, target: Target, address: Address) -> Address | None:
    other = see.targets[HOST].address if HOST in see.targets else None
    if other and other.host == address.host and other.port != address.port:
        return other if await see.optional(see.ask(Connect(other, HOST))) else None
    return None


async def _exposure(see: Evidence, target: Target, address: Address) -> tuple[Quote, Fix | None] | None:
    """How the host exposes the API server, and a better fix when that is not at the dialled port."""
    server = await kube.api_server_of(see, target.cluster)
    services = await kube.services_of(see, server) if server else []
    if not (server and services):
        return None
    service = max(services, key=lambda candidate: candidate.spec.type != "ClusterIP")
    open_ports = kube.outside_ports(server, services)
    quote = service.quote(
        "spec", f"type {service.spec.type}; ports open to the outside: {listing(map(str, open_ports))}"
    )
    if not open_ports or address.port in open_ports:
        return quote, None
    url = f"--server=https://{Address(address.host, open_ports[0])}"
    change = see.kubectl(target.cluster, "config", "set-cluster", target.cluster_name, url)
    return quote, Fix(f"The host exposes the API server on port {open_ports[0]}, not {address.port}.", [change])


@check(for_each=targets)
async def endpoint_tls(target: Target, see: Evidence) -> AsyncIterator[Finding]:
    """The server completes a TLS handshake."""
    address = await address_of(see, target)
    if not target.server.startswith("https"):
        raise Skip("the URL is plain HTTP")
    served = await see.attempt(Handshake(address, target.verified_name, target.cluster))
    if isinstance(served, Failure):
        if served.kind not in (FailureKind.TLS, FailureKind.RESET):
            raise Unavailable(served)
        detail = served.detail
    elif served.error and isinstance(request := await see.attempt(_first_request(target)), Failure):
        # The probe has no client certificate, so its alert counts only when the real request fails too.
        if request.kind not in (FailureKind.TLS, FailureKind.RESET) or "TLS failed" not in served.error:
            return
        detail = request.detail if request.kind is FailureKind.TLS else f"{address}: {served.error}"
    else:
        return
    if "plain HTTP" in detail:
        advice = "Use the server's TLS port, or http:// if it really has no TLS."
    elif re.search("certificate|unknown ca", detail):
        advice = "The server demands a client certificate from a CA that it trusts."
    else:
        advice = (
            "A load balancer with no healthy backend behaves so, as does a stalled server or another protocol's port."
        )
    yield TLS_FAILED.found(
        target,
        f"No TLS session with {detail}",
        evidence=[Quote("TLS handshake", HERE, detail)],
        fix=Fix(advice),
        explained_by=await _server_faults(see, target),
        blocks=[Outage(target.cluster)],
    )


def _first_request(target: Target) -> HttpGet:
    return HttpGet(Route(target.cluster), "/apis" if target.is_api else "")


@check(for_each=targets)
async def endpoint_http(target: Target, see: Evidence) -> AsyncIterator[Finding]:
    """The server answers HTTP, and a kubeconfig's server answers as a Kubernetes API."""
    answer = await see.ask(_first_request(target))
    shown = f"redirect to {answer.location}" if answer.location else kube.status_message(answer)
    evidence = [Quote(f"GET {target.server}{_first_request(target).path}", HERE, f"HTTP {answer.status}: {shown}")]
    is_page = "html" in answer.content_type
    if answer.status >= 500:
        # An API server's own error is no fault of the endpoint, and leaves the checks that meet it unknown.
        if target.is_api and '"kind":"Status"' in answer.body.replace(" ", ""):
            await kube.api_groups(see, target.cluster)
        yield HTTP_ERROR.found(
            target,
            f"{target.address} answers HTTP {answer.status}",
            evidence=evidence,
            fix=Fix(
                "Read the log of the server or, for 502, 503 and 504, the backend health of the gateway before it."
            ),
            explained_by=[*await _server_faults(see, target), NOT_READY.on(target)],
            blocks=[Outage(target.cluster)],
        )
    elif target.is_api and (is_page or answer.status in (400, 404) or 300 <= answer.status < 400):
        needs_tls = "HTTP request to an HTTPS server" in answer.body
        yield NOT_AN_API.found(
            target,
            f"{target.address} wants https, not http" if needs_tls else f"{target.server} is not a Kubernetes API",
            evidence=evidence,
            fix=Fix(
                "Correct `server` in the kubeconfig (scheme, port, path), or log in to the gateway in front of it."
            ),
            blocks=[Outage(target.cluster)],
        )
    elif target.is_api and answer.status not in (401, 403):
        await kube.api_groups(see, target.cluster)


@check(for_each=targets)
async def endpoint_ready(target: Target, see: Evidence) -> AsyncIterator[Finding]:
    """The API server passes its own readiness checks."""
    if not target.is_api and "/" in target.server.partition("://")[2].rstrip("/"):
        raise Skip("the URL has a path of its own")
    path = "readyz?verbose" if target.server.endswith("/") else "/readyz?verbose"
    answer = await see.http(target.cluster, path)
    if answer.status == 404 and target.is_api:
        path = "/healthz?verbose"
        answer = await see.http(target.cluster, path)
    if failed := re.findall(r"^\[-\](\S+) (.*)", answer.body, re.MULTILINE):
        names = [name for name, _ in failed]
        server = await see.optional(kube.api_server_of(see, target.cluster))
        lost_etcd = any(name.startswith("etcd") for name in names)
        yield NOT_READY.found(
            target,
            f"The API server at {target.address} is not ready: {listing(names, 4)} failed",
            evidence=[Quote(f"GET {path}", HERE, f"[-]{name} {detail}") for name, detail in failed],
            fix=Fix(
                "It cannot use its etcd. Check etcd's process, disk and certificates."
                if lost_etcd
                else "It may be starting or stopping. If this lasts, its log gives the reason that /readyz withholds."
            ),
            explained_by=[*await _server_faults(see, target), *([BROKEN.on(server)] if server and lost_etcd else [])],
            blocks=[Outage(target.cluster)] if lost_etcd else [],
        )
    elif not target.is_api and not answer.body.startswith("[+]") and answer.status != 200:
        raise Skip(f"/readyz is not readable without a login (HTTP {answer.status})")
    elif answer.status != 200 or not re.match(r"\[\+\]|ok" if target.is_api else "", answer.body):
        detail = f"{path} answered HTTP {answer.status}: {kube.status_message(answer)}"
        raise Unavailable(Failure(FailureKind.HTTP, detail, target.cluster))


@check(for_each=targets)
async def endpoint_clock(target: Target, see: Evidence) -> AsyncIterator[Finding]:
    """This machine's clock agrees with the server's."""
    served = await see.optional(kube.served_by(see, target))
    offset = served.clock_offset if served else None
    if offset is None and (offset := (await see.ask(_first_request(target))).clock_offset) is None:
        raise Skip("the server sends no Date header")
    if abs(skew := timedelta(seconds=offset)) > MOST_SKEW:
        yield CLOCK_SKEW.found(
            target,
            f"The clock of {target.address} is {duration(skew)} "
            f"{'ahead of' if offset > 0 else 'behind'} this machine's",
            evidence=[Quote("Date header", HERE, f"{offset:+.0f}s from this machine's clock")],
            fix=Fix("Run `timedatectl status` on both machines, and turn on NTP on the one that is wrong."),
        )
