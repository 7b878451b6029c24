"""Keeps a crawl from being led, by a link, a redirect or a DNS record, to an address inside its own network."""

from __future__ import annotations

import ipaddress
import socket
from functools import lru_cache

from aiohttp.abc import AbstractResolver, ResolveResult


class RefusedError(Exception):
    def __init__(self, address: str) -> None:
        super().__init__(f"{address} is not a public address (http.private.hosts.allowed)")


@lru_cache(4096)
def _address(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        address = ipaddress.ip_address(text.strip("[]"))
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


class AddressGuard:
    def __init__(self, allowed: str) -> None:
        items = [item.strip().lower() for item in allowed.split(",") if item.strip()]
        self.trusted = set(items)  # host names
        self._networks = [ipaddress.ip_network(i.strip("[]"), strict=False) for i in items if "/" in i or _address(i)]

    def permits(self, host: str, address_text: str) -> bool:
        """`address_text` is what `host` resolved to, or `host` itself: a name passes until it is resolved."""
        if host in self.trusted or (address := _address(address_text)) is None:
            return True
        return (address.is_global and not address.is_multicast) or any(address in net for net in self._networks)


class GuardedResolver(AbstractResolver):
    """Connections go only to the addresses checked here, so a second answer from DNS cannot slip past."""

    def __init__(self, inner: AbstractResolver, guard: AddressGuard, proxy: str = "") -> None:
        self._inner = inner
        self._guard = guard
        self._proxy = proxy

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        found = await self._inner.resolve(host, port, family)
        permitted = [result for result in found if host == self._proxy or self._guard.permits(host, result["host"])]
        if found and not permitted:
            raise RefusedError(found[0]["host"])
        return permitted

    async def close(self) -> None:
        await self._inner.close()
