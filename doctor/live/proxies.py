"""Chooses a forward proxy by Go's rules, which httpx does not follow."""

import os
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit

from doctor.evidence.descriptions import is_ip
from doctor.evidence.target import Address


def is_loopback(host: str) -> bool:
    return host == "localhost" or (is_ip(host) and ip_address(host).is_loopback)


def is_proxy_url(url: str) -> bool:
    return bool(Address.parse(url)) and urlsplit(url).scheme in ("http", "https", "socks5", "socks5h")


def choose_proxy(proxy_url: str, address: Address, scheme: str = "https") -> tuple[str, str]:
    """The proxy for `address` and the setting that it comes from, or two empty strings."""
    if proxy_url:
        return proxy_url, "proxy-url"
    name, proxy = _setting(f"{scheme}_proxy")
    exclusions = _setting("no_proxy")[1].lower().split(",")
    if not proxy or is_loopback(address.host) or any(_excludes(entry.strip(), address) for entry in exclusions):
        return "", ""
    return proxy if "://" in proxy else f"http://{proxy}", name


def _setting(name: str) -> tuple[str, str]:
    return next(((key, os.environ[key]) for key in (name.upper(), name) if os.environ.get(key)), ("", ""))


def _excludes(entry: str, address: Address) -> bool:
    if entry == "*":
        return True
    try:
        network = ip_network(entry, strict=False)
        return is_ip(address.host) and ip_address(address.host) in network
    except ValueError:
        excluded = Address.parse(entry, default_port=address.port)
    if not excluded or excluded.port != address.port:
        return False
    domain = excluded.host.removeprefix("*")
    return address.host == domain or (not is_ip(address.host) and address.host.endswith(f".{domain.lstrip('.')}"))
