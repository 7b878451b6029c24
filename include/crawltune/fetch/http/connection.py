"""One open connection, on which one response at a time is read."""

from __future__ import annotations

import asyncio
import math
from http import HTTPStatus

import httptools

from crawltune.errors import CrawlError
from crawltune.fetch.http import response as r
from crawltune.fetch.http.body import Body
from crawltune.fetch.http.response import FetchError, Response

IDLE_SECONDS = 15  # servers and middleboxes drop older connections, often without notice


class _Reading:
    """One response on its way in. The parser calls the `on_` methods."""

    def __init__(self, body: Body, *, is_head: bool) -> None:
        self.body = body
        self._is_head = is_head
        self.status = 0  # until the final head is whole
        self.line = ""
        self.headers: list[tuple[bytes, bytes]] = []
        self.is_whole = False
        self.keeps_alive = False
        self._reason = b""
        self._lines = 0
        self._in_line = 0  # bytes since a header or a piece of the body ended
        self._parser = httptools.HttpResponseParser(self)
        self._parser.set_dangerous_leniencies(
            lenient_headers=True, lenient_optional_cr_before_lf=True, lenient_spaces_after_chunk_size=True
        )

    def header(self, name: bytes) -> bytes | None:
        return next((value for each, value in reversed(self.headers) if each.lower() == name), None)

    @property
    def ends_with_connection(self) -> bool:
        if (coding := self.header(b"transfer-encoding")) is not None:
            return not coding.lower().endswith(b"chunked")
        return self.header(b"content-length") is None

    def feed(self, data: bytes) -> None:
        """Raises FetchError or CrawlError."""
        self._in_line += len(data)
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            self.keeps_alive = False
            if isinstance(error.__context__, FetchError | CrawlError):
                raise error.__context__ from None
            if not self.is_whole and not self.body.is_full:  # else it lies in bytes that need not have been read
                raise FetchError(r.MALFORMED) from None
        if self._in_line > 2 * r.MAX_HEADER_BYTES:
            raise FetchError(r.LARGE_HEAD)

    def on_message_begin(self) -> None:
        if self.is_whole:
            raise ValueError("a second response, which nobody asked for")
        self._reason = b""
        self.headers = []

    def on_status(self, piece: bytes) -> None:
        self._reason += piece
        if len(self._reason) > r.MAX_HEADER_BYTES:
            raise FetchError(r.LARGE_HEAD)

    def on_header(self, name: bytes, value: bytes) -> None:
        self._lines += 1
        self._in_line = 0
        if self._lines > r.MAX_HEADERS or len(name) + len(value) > r.MAX_HEADER_BYTES:
            raise FetchError(r.LARGE_HEAD)
        if not self.status:  # else it is a trailer
            self.headers.append((name, value.strip()))

    def on_headers_complete(self) -> None:
        status = self._parser.get_status_code()
        if status >= HTTPStatus.OK or status < HTTPStatus.CONTINUE or status == HTTPStatus.SWITCHING_PROTOCOLS:
            if not status:
                raise FetchError(r.MALFORMED)
            self.status = status
            reason = self._reason.decode(errors="surrogateescape")
            self.line = f"HTTP/{self._parser.get_http_version()} {status} {reason}"
            self.is_whole = self._is_head  # the parser cannot be told, and would wait for a body

    def on_body(self, piece: bytes) -> None:
        self._in_line = 0
        if not (self.is_whole or self.body.is_full):
            self.body.add(piece)

    def on_message_complete(self) -> None:
        self.is_whole = self.status > 0
        self.keeps_alive = self.is_whole and self._parser.should_keep_alive()

    def end(self) -> None:
        del self._parser  # it refers back here, which would keep the body until garbage is collected


class Connection(asyncio.Protocol):
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._transport: asyncio.Transport | None = None
        self._reading: _Reading | None = None
        self._done: asyncio.Future[None] = self._loop.create_future()
        self._timer: asyncio.TimerHandle | None = None
        self._heard = 0.0

    @property
    def is_usable(self) -> bool:
        return self._transport is not None and self._loop.time() < self._heard + IDLE_SECONDS

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        if not (reading := self._reading) or self._done.done():
            self.close()  # what nobody asked for would be taken for the next response
            return
        self._heard = self._loop.time()
        try:
            reading.feed(data)
        except (FetchError, CrawlError) as error:
            self._done.set_exception(error)
            return
        if reading.is_whole or reading.body.is_full:
            self._done.set_result(None)

    def eof_received(self) -> None:
        self.connection_lost(None)

    def connection_lost(self, error: Exception | None) -> None:
        self.close()
        if (reading := self._reading) and not self._done.done():
            if reading.status and reading.ends_with_connection and not error:
                self._done.set_result(None)
            else:
                self._done.set_exception(FetchError(r.CUT_SHORT if reading.status else r.CLOSED))

    def _watch(self, patience: float, deadline: float) -> None:
        """One timer for both limits, which data does not have to reset."""
        if not (reading := self._reading) or self._done.done():
            return
        now = self._loop.time()
        if now >= deadline:
            kind = reading.header(b"content-type") if reading.status else None
            self._done.set_exception(r.too_slow(kind.decode("latin-1") if kind else None))
        elif now >= self._heard + patience:
            self._done.set_exception(FetchError(r.NO_ANSWER))
        elif (when := min(deadline, self._heard + patience)) < math.inf:
            self._timer = self._loop.call_later(when - now + 0.001, self._watch, patience, deadline)

    async def ask(self, request: bytes, body: Body, patience: float, deadline: float) -> Response:
        """`patience` is the longest silence in seconds, and `deadline` is by the loop's clock. Raises FetchError."""
        if not self._transport:
            raise FetchError(r.CLOSED)
        reading = self._reading = _Reading(body, is_head=request.startswith(b"HEAD "))
        self._done = self._loop.create_future()
        self._heard = self._loop.time()
        try:
            self._watch(patience, deadline)
            self._transport.write(request)
            await self._done
        finally:
            self._reading = None
            reading.end()
            if self._timer:
                self._timer.cancel()
            if not reading.keeps_alive:
                self.close()
        return Response.of(reading.status, reading.line, reading.headers, await body.whole(), body.limit)

    def close(self) -> None:
        if transport := self._transport:
            self._transport = None
            transport.abort()  # a polite end of TLS would wait for the server
