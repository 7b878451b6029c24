"""Registered domains, by the public suffix list that the library ships. Nothing is downloaded."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

_NAME = re.compile(r"^(?:\w+://)?(\[.*\]|[^:/]*).*")


@cache
def _suffixes() -> Any:
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList()


@lru_cache(65_536)
def domain_of(host: str) -> str:
    """`example.co.uk` for `shop.example.co.uk`. An address is its own domain."""
    if host.startswith("[") or host.rpartition(".")[2].isdigit():
        return host
    return str(_suffixes().privatesuffix(host) or host)


def twin_of(host: str) -> str:
    """The same name with `www.`, or without."""
    return host.removeprefix("www.") if host.startswith("www.") else f"www.{host}"


@dataclass(frozen=True)
class Domains:
    """Holds every host of some registered domains."""

    names: frozenset[str]

    @classmethod
    def of(cls, hosts: Iterable[str]) -> Domains:
        return cls(frozenset(map(domain_of, hosts)))

    def __contains__(self, host: object) -> bool:
        return domain_of(str(host)) in self.names


def host_names(listed: str) -> frozenset[str]:
    """From a setting's list, in which a name may stand with its port, or as a URL."""
    return frozenset(_NAME.sub(r"\1", each) for each in listed.lower().replace(",", " ").split())


Scope = frozenset[str] | Domains | None  # the hosts that links may lead to. None: all


def scope_of(reach: str, hosts: frozenset[str]) -> Scope:
    return None if reach == "anywhere" else Domains.of(hosts) if reach == "domains" else hosts
