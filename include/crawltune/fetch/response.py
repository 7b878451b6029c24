"""What every fetch protocol returns or raises."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from crawltune.model.failure import Failure, FailureKind

MAX_HEADER_BYTES = 65_536
MAX_HEADERS = 256

# How a try can fail.
NO_ADDRESS = Failure.of(FailureKind.DNS, "the host's name does not resolve")
REFUSED = Failure.of(FailureKind.REFUSED, "connection refused")
UNREACHABLE = Failure.of(FailureKind.REFUSED, "the host cannot be reached")
NO_PROXY = Failure.of(FailureKind.REFUSED, "the proxy cannot be reached, or will not connect to this host")
NO_HANDSHAKE = Failure.of(FailureKind.TLS, "the handshake failed")
NO_ANSWER = Failure.of(FailureKind.TIMEOUT, "no answer within http.timeout")
TOO_SLOW = Failure.of(FailureKind.TIMEOUT, "the response took longer than http.time.limit")
CUT_SHORT = Failure.of(FailureKind.RESET, "the body was cut short")
CLOSED = Failure.of(FailureKind.RESET, "the server closed the connection without an answer")
LARGE_HEAD = Failure.of(FailureKind.PROTOCOL, "the response's headers are too long or too many")
MALFORMED = Failure.of(FailureKind.PROTOCOL, "the response is not valid HTTP")
NO_FILES = "Too many open files. Raise `ulimit -n`, or lower fetcher.threads.fetch."


class FetchError(Exception):
    """No whole response came."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.text)
        self.failure = failure
        self.seconds: float | None = None  # how long the try took


def bad_certificate(reason: str) -> FetchError:
    return FetchError(Failure.of(FailureKind.CERTIFICATE, f"bad certificate: {reason}"))


@dataclass(slots=True)
class Response:
    status: int
    headers: dict[bytes, bytes]  # by name in lower case; the first of each
    head: bytes  # status line and headers, as they are stored
    body: bytes
    truncated: bool

    @classmethod
    def of(cls, status: int, line: str, headers: Sequence[tuple[bytes, bytes]], body: bytes, limit: int) -> Response:
        truncated = 0 <= limit < len(body)
        # These would describe a framing that the stored body no longer has.
        stale = (b"transfer-encoding", b"content-length") if truncated else (b"transfer-encoding",)
        lines = [line.encode("utf-8", "surrogateescape")]
        lines += [(b"X-Crawltune-%s: %s" if each[0].lower() in stale else b"%s: %s") % each for each in headers]
        first = {name.lower(): value for name, value in reversed(headers)}
        return cls(status, first, b"\r\n".join(lines) + b"\r\n\r\n", body[:limit] if truncated else body, truncated)

    def header(self, name: bytes) -> str:
        return self.headers.get(name, b"").decode("latin-1")

    @property
    def set_cookies(self) -> list[str]:
        return [value.decode("latin-1") for value in re.findall(rb"(?i)\r\nset-cookie: ([^\r]*)", self.head)]

    @property
    def location(self) -> str:
        """Servers send raw UTF-8 here, or other bytes that they expect back unchanged."""
        return re.sub(rb"[\x80-\xff]", lambda byte: b"%%%02X" % byte[0][0], self.headers.get(b"location", b"")).decode()


class FetchProtocol(Protocol):
    """One GET request. Redirects are not followed, nothing is repeated, and the body stays as it was sent."""

    async def get(self, url: str, headers: dict[str, str], limit: int, proxy: str | None, keep_alive: bool) -> Response:
        """Reads at most `limit` bytes of body (negative: all). Raises FetchError or RefusedError."""

    async def close(self) -> None: ...
