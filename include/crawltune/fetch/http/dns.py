"""Looks up host names, many at once, through the system's resolver. A process remembers answers and failures."""

from __future__ import annotations

import asyncio
import errno
import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import NamedTuple

from crawltune.errors import CrawlError
from crawltune.fetch.http.response import NO_ADDRESS, NO_FILES, NO_NAME_SERVER, FetchError
from crawltune.model.failure import Failure

AT_ONCE = 256  # each takes a thread and a socket, and a name without an answer keeps them for about 10 s
ANSWER_SECONDS = 300
UNKNOWN_SECONDS = 60  # for a name that does not exist
PASSING_FACTOR = 3  # any other failure is remembered this many times as long as it took
REMEMBERED = 100_000


class Answer(NamedTuple):
    addresses: tuple[str, ...]
    failure: Failure | None
    expires: float


_known: dict[str, Answer] = {}


def _ask(host: str) -> Answer:
    start = time.monotonic()
    try:
        found = socket.getaddrinfo(host.strip("[]"), None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        code = getattr(error, "errno", None)
        now = time.monotonic()
        if code in (errno.EMFILE, errno.ENFILE):
            raise CrawlError(NO_FILES) from None
        if code == socket.EAI_AGAIN:
            return Answer((), NO_NAME_SERVER, now + PASSING_FACTOR * (now - start))
        return Answer((), NO_ADDRESS, now + UNKNOWN_SECONDS)
    return Answer(tuple(dict.fromkeys(str(each[4][0]) for each in found)), None, time.monotonic() + ANSWER_SECONDS)


def _remembered(host: str) -> Answer | None:
    answer = _known.get(host)
    return answer if answer and answer.expires > time.monotonic() else None


def look_up(host: str) -> Answer:
    """Blocks."""
    if not (answer := _remembered(host)):
        if len(_known) >= REMEMBERED:
            _known.clear()
        answer = _known[host] = _ask(host)
    return answer


def _in_thread(function: Callable[[str], Answer], host: str) -> asyncio.Future[Answer]:
    """The event loop's own pool makes two look-ups at a time. These threads do not delay the process's end either."""
    future = Future[Answer]()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            future.set_result(function(host))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return asyncio.wrap_future(future)


class Names:
    """The wait for a place counts against no time-out: the resolver's own limits are the only ones."""

    def __init__(self) -> None:
        self._places = asyncio.Semaphore(AT_ONCE)

    async def addresses(self, host: str) -> tuple[str, ...]:
        if not (answer := _remembered(host)):
            async with self._places:
                answer = await _in_thread(look_up, host)
        if answer.failure:
            raise FetchError(answer.failure)
        return answer.addresses
