"""One spelling for each URL: the WHATWG URL Standard's, with RFC 3986's rules for percent-encoding."""

from __future__ import annotations

import re
import string

import ada_url

from crawltune.errors import BadInputError

_UNRESERVED = frozenset(string.ascii_letters + string.digits + "-._~")
_ESCAPE = re.compile(r"%([0-9A-Fa-f]{2})?")


class RejectedError(ValueError):
    """A URL that the crawl does not take. The message says why."""


def _one_escape(match: re.Match[str]) -> str:
    if not match[1]:
        return "%25"  # a stray percent sign could otherwise form a new escape with what is decoded after it
    character = chr(int(match[1], 16))
    return character if character in _UNRESERVED else match[0].upper()


def normalize(url: str) -> str:
    """Idempotent. Drops the fragment, an empty query, and any user name and password."""
    try:
        url = ada_url.join_url("about:blank", url)
    except ValueError:
        raise RejectedError("not a valid URL") from None
    if not url.startswith(("http://", "https://")):
        raise RejectedError("not an http or https URL")
    scheme, _, authority, rest = url.partition("#")[0].split("/", 3)
    if "%" in rest:
        rest = _ESCAPE.sub(_one_escape, rest)
    path, _, query = rest.partition("?")
    return f"{scheme}//{authority.rpartition('@')[2]}/{path}{'?' if query else ''}{query}"


def origin_of(url: str) -> str:
    """Scheme, host and port of a normalised URL."""
    return url[: url.index("/", 8)]


def host_of(url: str) -> str:
    """The host name of a normalised URL; an IPv6 address keeps its brackets."""
    authority = url.split("/", 3)[2]
    return authority if authority.endswith("]") else authority.rsplit(":", 1)[0]


def host_named(text: str) -> str:
    """By a user, who may have typed a URL."""
    try:
        return host_of(normalize(text if "://" in text else f"http://{text}"))
    except RejectedError:
        raise BadInputError(f"{text!r} is not a host's name.") from None
