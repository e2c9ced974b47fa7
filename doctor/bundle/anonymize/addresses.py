"""Replaces IP addresses. Each stays in its class, and two that shared a prefix still share one as long."""

import hmac
import re
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

_KEPT = [
    ip_network(network)
    for network in (
        *("0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "192.0.0.0/24", "224.0.0.0/3", "100.100.100.200/32"),
        *("::/96", "ff00::/8", "fd00:ec2::254/128"),
    )
]
_CLASSES = _KEPT + [
    ip_network(network)
    for network in (
        *("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "198.18.0.0/15"),
        *("192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24"),
        *("::ffff:0:0/96", "64:ff9b::/96", "64:ff9b:1::/48", "100::/64", "2001::/23", "2001:db8::/32", "2002::/16"),
        *("3fff::/20", "fc00::/8", "fd00::/8", "fe80::/64"),
    )
]
# By address width: the leading bits that lead on to some class, as (how many, their value).
_DECIDING = {
    (network.max_prefixlen, length, int(network.network_address) >> (network.max_prefixlen - length))
    for network in _CLASSES
    for length in range(network.prefixlen)
}
# An escape such as \n or %2F may stand right before an address.
_START = r"(?:(?<![0-9A-Za-z])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
_IPV4 = re.compile(rf"{_START}\d{{1,3}}([.-])\d{{1,3}}\1\d{{1,3}}\1\d{{1,3}}(?!\d)(/\d\d?(?!\w))?")
_IPV6 = re.compile(rf"{_START}(?:[0-9A-Fa-f]{{0,4}}:){{2,8}}[0-9A-Fa-f]{{0,4}}(?!\w|\.\d)()(/\d{{1,3}}(?!\w))?")
_IPV4_HINT = re.compile(r"\d\.\d+\.\d+\.\d|\d-\d+-\d+-\d")
_IPV6_HINT = re.compile(r"::|:\w{1,4}:\w{1,4}:\w{1,4}:")


class Addresses:
    def __init__(self, key: bytes) -> None:
        self._key = key
        self.replaced: dict[IPv4Address | IPv6Address, IPv4Address | IPv6Address] = {}

    def of(self, address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
        if any(address in network for network in _KEPT):
            return address
        if isinstance(address, IPv6Address) and address.ipv4_mapped:
            return IPv6Address(f"::ffff:{self.of(address.ipv4_mapped)}")
        if address not in self.replaced:
            self.replaced[address] = type(address)(int(address) ^ self._flips(int(address), address.max_prefixlen))
        return self.replaced[address]

    def _flips(self, number: int, width: int) -> int:
        """Whether a bit flips depends on the bits before it alone. The first free one always does."""
        flips = 0
        for length in range(width):
            prefix = width, length, number >> (width - length)
            is_free = prefix not in _DECIDING
            flips = flips << 1 | (
                is_free and (not flips or hmac.digest(self._key, repr(prefix).encode(), "sha256")[0] & 1)
            )
        return flips

    def replace_in(self, text: str) -> str:
        if _IPV6_HINT.search(text):
            text = _IPV6.sub(self._replacement, text)
        return _IPV4.sub(self._replacement, text) if _IPV4_HINT.search(text) else text

    def _replacement(self, match: re.Match[str]) -> str:
        separator, mask = match[1] or ".", match[2] or ""
        spelled = match[0].removesuffix(mask)
        # In prose a colon may follow the address.
        colon = ":" if spelled.endswith(":") and not spelled.endswith("::") else ""
        try:
            address = ip_address(spelled.removesuffix(colon).replace(separator, "."))
        except ValueError:
            return match[0]
        if (new := self.of(address)) == address:
            return match[0]
        host_bits = address.max_prefixlen - int(mask[1:]) if mask else 0
        if host_bits > 0 and not int(address) % (1 << host_bits):
            new = type(new)(int(new) >> host_bits << host_bits)
        return str(new).replace(".", separator) + colon + mask
