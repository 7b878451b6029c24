"""Which hosts share a queue, and so a delay."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from crawltune.fetch.http.dns import AT_ONCE, look_up
from crawltune.urls.domains import domain_of


def _address_of(host: str) -> str:
    return min(look_up(host).addresses, default=host)  # the fetch will report a name that has none


def shared_queues(hosts: Sequence[str], mode: str) -> dict[str, str]:
    """Each host's queue. Empty when every host has its own."""
    if mode == "byIP":
        with ThreadPoolExecutor(AT_ONCE) as threads:
            return dict(zip(hosts, threads.map(_address_of, hosts), strict=True))
    return {host: domain_of(host) for host in hosts} if mode == "byDomain" else {}
