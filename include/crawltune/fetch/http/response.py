"""What every fetch protocol returns or raises."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from crawltune.fetch.http.body import Body
from crawltune.model.failure import Failure, FailureKind
from crawltune.parse.decode.compression import decompress
from crawltune.policy.outcomes import MISSING, says_not_now

MAX_HEADER_BYTES = 65_536
MAX_HEADERS = 256
_CHALLENGE_BYTES = 2048
_CHALLENGE = re.compile(
    rb"(?i)<title>\s*just a moment|checking your browser|verify (?:that )?you are (?:a )?human|not a (?:ro)?bot\b"
    rb"|(?:enter|solve|complete) (?:the|this|a) captcha|/challenge-platform/h/"
)

# How an attempt can fail.
NO_ADDRESS = Failure.of(FailureKind.DNS, "the host's name does not resolve")
NO_NAME_SERVER = Failure.of(FailureKind.DNS, "no name server answers for the host")
REFUSED = Failure.of(FailureKind.REFUSED, "connection refused")
UNREACHABLE = Failure.of(FailureKind.REFUSED, "the host cannot be reached")
NO_PROXY = Failure.of(FailureKind.PROXY, "the proxy cannot be reached (http.proxy.host)")
PROXY_LOGIN = Failure.of(FailureKind.PROXY, "HTTP 407, the proxy wants a user and a password (http.proxy.username)")
NO_TUNNEL = Failure.of(FailureKind.REFUSED, "the proxy will not connect to this host")
NO_HANDSHAKE = Failure.of(FailureKind.TLS, "the handshake failed")
NO_ANSWER = Failure.of(FailureKind.TIMEOUT, "no answer within http.timeout")
TOO_SLOW = Failure.of(FailureKind.TIMEOUT, "the response took longer than http.time.limit")
ENDLESS = Failure.of(FailureKind.STREAM, "a stream or a large download outlasted http.time.limit")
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


class LoginError(FetchError):
    """No page of the host can be asked for now."""


def too_slow(content_type: str | None) -> FetchError:
    """A page may be quicker the next time. A radio stream would take the whole limit again."""
    is_page = content_type is None or re.search("html|xml|pdf|json|text/plain|^$", content_type.lower())
    return FetchError(TOO_SLOW if is_page else ENDLESS)


def bad_certificate(reason: str) -> FetchError:
    return FetchError(Failure.of(FailureKind.CERTIFICATE, f"bad certificate: {reason}"))


@dataclass(slots=True)
class Response:
    status: int
    headers: dict[bytes, bytes]  # by name in lower case; the first of each
    head: bytes  # status line and headers, as they are stored
    body: bytes
    truncated: bool
    rendered: bytes | None = None  # the page as a browser has made it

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

    def plain(self, limit: int) -> bytes:
        """The start of its body, decompressed. Empty if that cannot be done."""
        try:
            return decompress(self.body, self.header(b"content-encoding"), limit)[0]
        except ValueError:
            return b""

    def undo_transfer_codings(self, limit: int) -> None:
        """They belong to the connection, as chunks do (RFC 9112, section 7), and WARC tools know only chunks."""
        codings = b",".join(re.findall(rb"(?i)\r\nx-crawltune-transfer-encoding: ([^\r]*)", self.head))
        try:
            self.body, is_truncated = decompress(self.body, codings.decode("latin-1"), limit)
        except ValueError as error:
            raise FetchError(Failure.of(FailureKind.PROTOCOL, str(error))) from None
        self.truncated |= is_truncated
        self.head = re.sub(rb"(?i)\r\n(content-length:)", rb"\r\nX-Crawltune-\1", self.head)

    def open_to_tools(self, limit: int) -> None:
        """Some servers use a compression that was not asked for, and that common WARC tools do not know."""
        codings = b",".join(re.findall(rb"(?i)\r\ncontent-encoding: ([^\r]*)", self.head)).decode("latin-1")
        if re.search(r"\b(?:br|zstd|x-gzip)\b|\w\s*,\s*\w", codings.lower()):
            with suppress(ValueError):
                self.body, is_truncated = decompress(self.body, codings, limit)
                self.truncated |= is_truncated
                self.head = re.sub(rb"(?i)\r\n(content-(?:encoding|length):)", rb"\r\nX-Crawltune-\1", self.head)
                del self.headers[b"content-encoding"]

    @property
    def head_without_cookies(self) -> bytes:
        return re.sub(rb"(?i)\r\n(set-cookie2?):[^\r]*", rb"\r\nX-Crawltune-\1: (left out)", self.head)

    def not_now(self, *, has_copy: bool) -> Failure | None:
        """Why it only says "not now", if it does."""
        status = self.status
        asks_to_wait = b"retry-after" in self.headers
        if not says_not_now(status, is_empty=not self.body, has_copy=has_copy, asks_to_wait=asks_to_wait):
            return None
        return Failure(FailureKind.TOO_MANY_REQUESTS, f"HTTP {status}") if asks_to_wait else Failure.of_status(status)

    @property
    def is_challenge(self) -> bool:
        """A firewall wants a browser or a person. It often says so with the status of a server's fault."""
        if self.status < 400 or self.status in MISSING:
            return False
        is_marked = b"cf-mitigated" in self.headers or b"x-amzn-waf-action" in self.headers
        return is_marked or bool(_CHALLENGE.search(self.plain(_CHALLENGE_BYTES)))

    @property
    def set_cookies(self) -> list[str]:
        return [value.decode("latin-1") for value in re.findall(rb"(?i)\r\nset-cookie: ([^\r]*)", self.head)]

    @property
    def location(self) -> str:
        """Servers send raw UTF-8 here, or other bytes that they expect back unchanged."""
        return re.sub(rb"[\x80-\xff]", lambda byte: b"%%%02X" % byte[0][0], self.headers.get(b"location", b"")).decode()


class Upload(NamedTuple):
    """What makes a request other than a GET."""

    method: str
    data: bytes = b""


@dataclass(slots=True)
class Call:
    """One request. A protocol follows no redirect, and repeats nothing."""

    url: str
    host: str
    headers: dict[str, str]
    body: Body  # where the response's body goes, as it was sent
    addresses: Sequence[str]  # of the proxy if there is one, and else of the host; a connection goes to no other
    proxy: str | None = None
    keep_alive: bool = False
    upload: Upload | None = None
    is_for_session: bool = False  # it may have the credentials of the user's own session
