"""Which hosts share a queue, and so a delay."""

from __future__ import annotations

import socket
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from crawltune.urls.domains import domain_of

LOOKUPS_AT_ONCE = 64


def _address_of(host: str) -> str:
    try:
        return min(str(found[4][0]) for found in socket.getaddrinfo(host.strip("[]"), None, type=socket.SOCK_STREAM))
    except (OSError, UnicodeError):
        return host  # the fetch will report it


def shared_queues(hosts: Sequence[str], mode: str) -> dict[str, str]:
    """Each host's queue. Empty when every host has its own."""
    if mode == "byIP":
        with ThreadPoolExecutor(LOOKUPS_AT_ONCE) as threads:
            return dict(zip(hosts, threads.map(_address_of, hosts), strict=True))
    return {host: domain_of(host) for host in hosts} if mode == "byDomain" else {}
