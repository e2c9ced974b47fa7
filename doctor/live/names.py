"""Name resolution. The system resolver decides; a direct query explains a failure."""

import asyncio
import socket

from doctor.evidence.descriptions import is_ip
from doctor.evidence.failure import FailureKind, unavailable

RESOLV_CONF = "/etc/resolv.conf"
DNS_PORT = 53


async def look_up(host: str, timeout: float) -> list[str]:
    """Raises OSError or UnicodeError."""
    if is_ip(host):
        return [host]
    async with asyncio.timeout(timeout):
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(address[0]) for *_, address in found))


async def resolve(host: str, timeout: float) -> list[str]:
    try:
        return await look_up(host, timeout)
    except UnicodeError:
        raise unavailable(FailureKind.NO_SUCH_HOST, f"{host} is not a valid DNS name") from None
    except OSError:
        raise unavailable(FailureKind.NO_SUCH_HOST, await explain_failure(host, min(timeout, 2))) from None


async def explain_failure(host: str, timeout: float) -> str:
    import dns.asyncresolver
    import dns.exception
    import dns.resolver

    try:
        resolver = dns.asyncresolver.Resolver(RESOLV_CONF)
    except dns.resolver.NoResolverConfiguration:
        return f"{host} does not resolve: no DNS server is configured in {RESOLV_CONF}"
    resolver.port = DNS_PORT
    server = f"DNS server {', '.join(map(str, resolver.nameservers))}"
    try:
        await resolver.resolve_name(host, search=True, lifetime=timeout)
        reason = f"{server} knows it, but the system resolver does not (see the hosts line of /etc/nsswitch.conf)"
    except dns.resolver.NXDOMAIN:
        reason = f"{server} says that no such name exists (NXDOMAIN)"
    except dns.resolver.NoAnswer:
        reason = f"{server} knows the name, but it has no A or AAAA record"
    except dns.resolver.NoNameservers as error:
        codes = sorted({entry[3] for entry in error.kwargs["errors"] if isinstance(entry[3], str)})
        reason = f"{server} answers {', '.join(codes)}" if codes else f"{server} does not answer"
    except (dns.exception.Timeout, OSError):
        reason = f"{server} does not answer"
    except dns.exception.DNSException:
        reason = "it is not a valid DNS name"
    return f"{host} does not resolve: {reason}"
