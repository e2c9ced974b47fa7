"""Keeps an address that was read from a cluster from steering the doctor at this machine's own services."""

from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address, ip_address

_METADATA_SERVICES = {ip_address("fd00:ec2::254"), ip_address("100.100.100.200")}


def _parsed(address: str) -> IPv4Address | IPv6Address:
    parsed = ip_address(address)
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
