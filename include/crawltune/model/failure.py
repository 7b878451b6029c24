"""Why an attempt failed. Rules go by the kind; the text is for people."""

from __future__ import annotations

from enum import StrEnum
from typing import NamedTuple


class FailureKind(StrEnum):
    DNS = "dns"
    REFUSED = "refused"
    RESET = "reset"
    TIMEOUT = "timeout"
    TLS = "tls"
    CERTIFICATE = "certificate"
    PROTOCOL = "protocol"
    TOO_MANY_REQUESTS = "429"
    SERVER = "5xx"
    PERMANENT = "permanent"
    STREAM = "stream"  # media that outlasted the time limit
    PROXY = "proxy"
    BROWSER = "browser"  # the page hung or crashed in it
    LOGIN = "login"  # the site refused it, or its form was not as described
    DENIED = "denied"  # a page asked for a login that had been given
    ADDRESS = "address"  # the guard refused it
    CRAWL_DELAY = "crawl-delay"  # longer than the crawl waits
    NOTICE = "notice"  # it was sent in the page's place

    @property
    def label(self) -> str:
        """What a host's `failure_kinds` counts it as."""
        return _COUNTED_AS.get(self, self).value


_COUNTED_AS = {
    FailureKind.CERTIFICATE: FailureKind.TLS,
    FailureKind.STREAM: FailureKind.TIMEOUT,
    FailureKind.DENIED: FailureKind.LOGIN,
}
_BY_STATUS = {
    202: FailureKind.PROTOCOL,
    206: FailureKind.PROTOCOL,
    408: FailureKind.TIMEOUT,
    425: FailureKind.RESET,
    429: FailureKind.TOO_MANY_REQUESTS,
}


class Failure(NamedTuple):
    kind: FailureKind
    text: str

    @classmethod
    def of(cls, kind: FailureKind, reason: str) -> Failure:
        return cls(kind, f"{kind.label}: {reason}")

    @classmethod
    def of_status(cls, http_status: int) -> Failure:
        kind = FailureKind.SERVER if 500 <= http_status < 600 else _BY_STATUS.get(http_status, FailureKind.PERMANENT)
        return cls(kind, f"HTTP {http_status}")
