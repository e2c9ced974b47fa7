"""Keeps an address that was read from a cluster from steering the doctor at this machine's own services."""

import socket
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from doctor.evidence.descriptions import is_ip
from doctor.evidence.failure import FailureKind, unavailable
from doctor.evidence.target import Address
from doctor.live import names

_METADATA_SERVICES = {*map(ip_address, ("fd00:ec2::254", "fd20:ce::254", "100.100.100.200", "168.63.129.16"))}
_METADATA_NAMES = {"metadata", "metadata.google.internal", "metadata.goog", "instance-data"}
_NAT64 = ip_network("64:ff9b::/96")
_LOOKUP_BEHIND_PROXY = 1


def _parsed(address: str) -> IPv4Address | IPv6Address:
    parsed = ip_address(address.partition("%")[0])
    if parsed in _NAT64:
        return IPv4Address(parsed.packed[-4:])
    return getattr(parsed, "ipv4_mapped", None) or parsed


def is_local(address: str) -> bool:
    parsed = _parsed(address)
    return parsed.is_loopback or parsed.is_unspecified


def reason_not_to_dial(addresses: Iterable[str], target_is_local: bool) -> str | None:
    """`addresses` are what the name resolved to. The caller dials those very addresses, not the name again."""
    for address in addresses:
        if _parsed(address).is_link_local or _parsed(address) in _METADATA_SERVICES:
            return f"{address} is link-local or a cloud metadata address"
        if is_local(address) and not target_is_local:
            return f"{address} is this machine's loopback, and the cluster is not on it"
    return None


def evident_addresses(host: str) -> list[str]:
    """What a proxy would make of `host` with no help from DNS: `localhost`, `0x7f.1`, a metadata service's name."""
    name = host.lower().removesuffix(".")
    if is_ip(name):
        return [name]
    if name.rpartition(".")[2] == "localhost":
        return ["127.0.0.1"]
    if name in _METADATA_NAMES:
        return ["169.254.169.254"]
    with suppress(OSError, ValueError):
        return [socket.inet_ntoa(socket.inet_aton(name))]
    return []


async def _likely_addresses(host: str, timeout: float) -> list[str]:
    with suppress(OSError, UnicodeError):
        return evident_addresses(host) or await names.look_up(host, timeout)
    return []


async def vetted(
    address: Address, target: Address | None, is_given: bool, is_proxied: bool, timeout: float
) -> list[str]:
    """The addresses to dial; none when a proxy resolves the name. What the user gave is dialled whatever it is."""
    resolved = [] if is_proxied else await names.resolve(address.host, timeout)
    if is_given:
        return resolved
    judged = resolved or await _likely_addresses(address.host, min(timeout, _LOOKUP_BEHIND_PROXY))
    own = await _likely_addresses(target.host, timeout) if target and any(map(is_local, judged)) else []
    if reason := reason_not_to_dial(judged, target_is_local=bool(own) and all(map(is_local, own))):
        raise unavailable(FailureKind.NOT_DIALLED, f"{address} was not dialled: {reason}")
    return resolved
