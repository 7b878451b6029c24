"""`content.keep` and `content.drop`, for all hosts and for single ones."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress

import ada_url

from crawltune.config.table import CONTENT_PREFIX, HOST_PREFIX
from crawltune.errors import BadInputError
from crawltune.model.document import Selectors
from crawltune.model.values import Value

EVERY_HOST = ""
_OF_HOST = re.compile(rf"{re.escape(HOST_PREFIX)}\"?([^\s/\"*]+)\"?\.(keep|drop)")


def spelled(name: str) -> str:
    """A single host's setting, with the host as URLs have it."""
    if not name.startswith(HOST_PREFIX):
        return name
    with suppress(ValueError):
        if found := _OF_HOST.fullmatch(name):
            return f"{HOST_PREFIX}{ada_url.URL(f'http://{found[1]}').hostname}.{found[2]}"
    raise BadInputError(f"Unknown setting {name!r}. Write {HOST_PREFIX}HOST.keep or .drop, with a host's bare name.")


def host_in(name: str) -> str:
    return name.removeprefix(HOST_PREFIX).rpartition(".")[0] if name.startswith(HOST_PREFIX) else EVERY_HOST


def content_settings(given: Mapping[str, Value]) -> dict[str, str]:
    return {name: str(value) for name, value in given.items() if name.startswith(CONTENT_PREFIX)}


def keep_setting(given: Mapping[str, Value], host: str) -> str:
    """The name of the one that holds for a host."""
    return own if (own := f"{HOST_PREFIX}{host}.keep") in given else f"{CONTENT_PREFIX}keep"


def selectors_for(given: Mapping[str, Value], host: str) -> Selectors:
    drops = (str(given.get(name, "")) for name in (f"{CONTENT_PREFIX}drop", f"{HOST_PREFIX}{host}.drop"))
    return Selectors(str(given.get(keep_setting(given, host), "")), ", ".join(filter(None, drops)))


def hosts_read_otherwise(old: Mapping[str, Value], new: Mapping[str, Value]) -> set[str]:
    hosts = map(host_in, content_settings(old) | content_settings(new))
    return {host for host in hosts if selectors_for(old, host) != selectors_for(new, host)}
