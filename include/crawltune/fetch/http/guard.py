"""Keeps a crawl from being led, by a link, a redirect or a DNS record, to an address inside its own network."""

from __future__ import annotations

import ipaddress
from collections.abc import Sequence
from functools import lru_cache


class RefusedError(Exception):
    def __init__(self, address: str) -> None:
        super().__init__(f"{address} is not a public address (http.private.hosts.allowed)")


@lru_cache(4096)
def as_address(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        address = ipaddress.ip_address(text.strip("[]"))
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


class AddressGuard:
    def __init__(self, allowed: str) -> None:
        items = [item.strip().lower() for item in allowed.split(",") if item.strip()]
        self.trusted = set(items)  # host names
        self._networks = [ipaddress.ip_network(i.strip("[]"), strict=False) for i in items if "/" in i or as_address(i)]

    def permits(self, host: str, address_text: str) -> bool:
        """`address_text` is what `host` resolved to, or `host` itself: a name passes until it is resolved."""
        if host in self.trusted or (address := as_address(address_text)) is None:
            return True
        return (address.is_global and not address.is_multicast) or any(address in net for net in self._networks)

    def permitted(self, host: str, addresses: Sequence[str]) -> list[str]:
        """Connections go only to these, so a second answer from DNS cannot slip past."""
        if not (found := [address for address in addresses if self.permits(host, address)]):
            raise RefusedError(addresses[0])
        return found
