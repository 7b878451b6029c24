"""The built-in client, against servers that send given bytes."""

import asyncio
from contextlib import asynccontextmanager, suppress
from itertools import pairwise

import pytest
import uvloop
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from crawltune.config import Settings
from crawltune.fetch.http import response as r
from crawltune.fetch.http.client import HttpClient, Route
from crawltune.fetch.http.guard import AddressGuard
from tests.conftest import examples

HOME = "127.0.0.1"
OK = b"HTTP/1.1 200 OK\r\n"
SIZED = b"Content-Length: 4\r\n\r\nbody"
CHUNKED = b"Transfer-Encoding: chunked\r\n\r\n"
NEXT = OK + b"Content-Length: 4\r\n\r\nnext"
HINTS = b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\n"
CLOSE = None  # in place of a piece


class Server:
    """Sends a list of pieces for each request, and lets the client read each before the next."""

    def __init__(self, answers):
        self.answers, self.requests, self.connections = iter(answers), [], 0
        self.sending = asyncio.Lock()

    async def converse(self, reader, writer):
        self.connections += 1
        with suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            while not writer.is_closing():
                self.requests.append(await reader.readuntil(b"\r\n\r\n"))
                async with self.sending:
                    for piece in next(self.answers):
                        if piece is CLOSE or writer.is_closing():
                            writer.close()
                        else:
                            writer.write(piece)
                        for _ in range(5):
                            await asyncio.sleep(0)
        writer.close()


@asynccontextmanager
async def asking(server):
    client = HttpClient(Settings({}), AddressGuard(HOME))

    async def get(path="/", limit=-1, headers=None, **options):
        url = f"http://{HOME}:{listener.sockets[0].getsockname()[1]}{path}"
        try:
            return await client.get(url, Route([HOME], None), limit, headers or {}, keep_alive=True, **options)
        except r.FetchError as error:
            return error.failure
        finally:
            async with server.sending:
                pass

    async with await asyncio.start_server(server.converse, HOME) as listener:
        try:
            yield get
        finally:
            await client.close()


def fetch(*answers, **options):
    """The response or the failure for each answer, and the server."""

    async def run():
        async with asking(server := Server(answers)) as get:
            return [await get(**options) for _ in answers], server

    return uvloop.run(run())


@pytest.mark.parametrize(
    ("pieces", "head", "connections"),
    [
        ([HINTS, OK + SIZED], b"Content-Length: 4", 1),
        (
            [OK + CHUNKED + b"2;x=y\r\nbo\r\n2 \r\ndy\r\n0\r\nLocation: /late\r\n\r\n"],
            b"X-Crawltune-" + CHUNKED[:-4],
            1,
        ),
        (
            [OK + b"Upgrade: h2\r\nConnection: Upgrade\r\n" + SIZED],
            b"Upgrade: h2\r\nConnection: Upgrade\r\n" + SIZED[:-8],
            1,
        ),
        ([OK + b"A:\r\nB: \r\nC: c \r\n" + SIZED], b"A: \r\nB: \r\nC: c\r\nContent-Length: 4", 1),
        ([OK + b"A: a\r\n\r\nbo", b"dy", CLOSE], b"A: a", 2),
        ([OK + b"Connection: close\r\n" + SIZED], b"Connection: close\r\nContent-Length: 4", 2),
        ([OK + SIZED, CLOSE], b"Content-Length: 4", 2),
        ([OK + SIZED + b"\r\n"], b"Content-Length: 4", 1),
        ([OK + SIZED + b"</html>"], b"Content-Length: 4", 2),
        ([OK + SIZED + OK + SIZED], b"Content-Length: 4", 2),
        ([OK + SIZED, OK + SIZED], b"Content-Length: 4", 2),
    ],
    ids="1xx trailer upgrade empty-values until-close close closed-idle line-end excess twice twice-later".split(),  # noqa: SIM905
)
def test_a_response_is_read_whole_and_leaves_nothing_for_the_next(pieces, head, connections):
    (first, second), server = fetch(pieces, [NEXT])
    assert (first.status, first.head, first.body) == (200, OK + head + b"\r\n\r\n", b"body")
    assert (second.body, server.connections) == (b"next", connections)


FAILURES = {
    "silence": (b"", r.CLOSED),
    "only 1xx": (HINTS, r.CLOSED),
    "half a head": (OK + b"A: a", r.CLOSED),
    "half a body": (OK + SIZED[:-1], r.CUT_SHORT),
    "no last chunk": (OK + CHUNKED + b"4\r\nbody\r\n", r.CUT_SHORT),
    "no HTTP": (b"<html>", r.MALFORMED),
    "two lengths": (OK + b"Content-Length: 2\r\n" + SIZED, r.MALFORMED),
    "many headers": (OK + b"A: a\r\n" * r.MAX_HEADERS + SIZED, r.LARGE_HEAD),
    "many trailers": (OK + CHUNKED + b"0\r\n" + b"A: a\r\n" * r.MAX_HEADERS + b"\r\n", r.LARGE_HEAD),
    "a long header": (OK + b"A: " + b"a" * r.MAX_HEADER_BYTES + b"\r\n" + SIZED, r.LARGE_HEAD),
    "an endless header": (OK + b"A: " + b"a" * 9 * r.MAX_HEADER_BYTES, r.LARGE_HEAD),
    "a long status line": (OK[:-2] + b"K" * r.MAX_HEADER_BYTES + b"\r\n" + SIZED, r.LARGE_HEAD),
    "endless 1xx": (b"HTTP/1.1 100 Continue\r\n\r\n" * 20_000, r.LARGE_HEAD),
}


@pytest.mark.parametrize(("sent", "failure"), FAILURES.values(), ids=FAILURES)
def test_a_failure_is_named_and_costs_the_next_request_nothing(sent, failure):
    (first, second), _ = fetch([sent, CLOSE], [NEXT])
    assert (first, second.body) == (failure, b"next")


def test_a_head_may_reach_the_limits():
    longest = b"B: " + b"b" * (r.MAX_HEADER_BYTES - 1) + b"\r\n"
    (response,), _ = fetch([OK + b"A: a\r\n" * (r.MAX_HEADERS - 2) + longest + SIZED])
    assert response.body == b"body"


@pytest.mark.parametrize("sent", [b"Content-Length: 9\r\n\r\nbody!", CHUNKED + b"5\r\nbody!\r\nno size\r\n"])
def test_what_follows_the_limit_is_not_read(sent):
    (first, second), server = fetch([OK + sent], [NEXT], limit=4)
    assert (first.body, first.truncated, second.body, second.truncated) == (b"body", True, b"next", False)
    assert server.connections == 2


@pytest.mark.parametrize("lenient", [False, True])
@pytest.mark.parametrize("breaker", ["\r\n", "\n", "\r"])
@pytest.mark.parametrize("place", ["value", "name", "path"])
def test_a_line_break_in_a_request_never_reaches_the_wire(place, breaker, lenient):
    text = f"a{breaker}Smuggled"
    options = {"value": {"headers": {"A": text}}, "name": {"headers": {text: "a"}}, "path": {"path": f"/{text}"}}
    _, server = fetch([NEXT], lenient=lenient, **options[place])
    assert f"{breaker}Smuggled".encode() not in b"".join(server.requests)


@st.composite
def responses(draw):
    """What a server sends, and the status, headers and body in it."""
    end = draw(st.sampled_from([b"\r\n", b"\n"]))
    status = draw(st.sampled_from([b"200 OK", b"200", b"404 Nicht m\xf6glich", b"301  Moved ", b"304 Not Modified"]))
    names = st.sampled_from([b"Set-Cookie", b"etag", b"X-A", b"Upgrade", b"Location"])
    values = st.lists(st.sampled_from([b"a", b" ", b"\t", b":", b"\xe9", b"\xc3\xa9", b"\x01"]), max_size=5)
    fields = [(n, b"".join(v)) for n, v in draw(st.lists(st.tuples(names, values), max_size=4))]
    lines = [b"HTTP/1.1 " + status, *map(b":".join, fields)]
    chunks = [] if status.startswith(b"304") else draw(st.lists(st.binary(min_size=1, max_size=30), max_size=3))
    sent = body = b"".join(chunks)
    framing = draw(st.sampled_from(["length", "chunks", "close"])) if chunks else "length"
    if framing == "length":
        lines.append(b"Content-Length: %d" % len(body))
    elif framing == "chunks":
        lines.append(b"Transfer-Encoding: chunked")
        sent = b"".join(b"%x\r\n%b\r\n" % (len(each), each) for each in chunks)
        sent += draw(st.sampled_from([b"0\r\n\r\n", b"0\r\nX-A: late\r\nX-B:\r\n\r\n"]))
    headers = {name.lower(): value.strip() for name, value in reversed(fields)}
    return draw(st.sampled_from([b"", HINTS])) + end.join([*lines, b"", sent]), int(status[:3]), headers, body


@seed(1)
@settings(max_examples=examples(200), deadline=None)
@given(responses(), st.sampled_from([-1, 10]), st.data())
def test_the_result_is_what_was_sent_however_the_bytes_are_split(response, limit, data):
    sent, status, headers, body = response
    cuts = sorted(data.draw(st.sets(st.integers(0, len(sent)))) | {0, len(sent)})
    splits = [[sent[start:end] for start, end in pairwise(each)] for each in (cuts, range(len(sent) + 1))]
    ours, _ = fetch(*([*pieces, CLOSE] for pieces in ([sent], *splits)), limit=limit)
    assert ours == ours[:1] * 3
    framing = (b"content-length", b"transfer-encoding")
    assert {name: value for name, value in ours[0].headers.items() if name not in framing} == headers
    assert (ours[0].status, ours[0].body) == (status, body if limit < 0 else body[:limit])


@pytest.mark.parametrize("rest", [b"Content-Length: 4\r\n\r\n", CHUNKED, b"\r\n", SIZED])
def test_the_answer_to_head_has_no_body_whatever_its_headers_say(rest):
    answers, server = fetch([HINTS, OK + rest], [OK + rest], upload=r.Upload("HEAD"))
    assert [(each.status, each.body) for each in answers] == [(200, b"")] * 2
    assert server.requests[0].startswith(b"HEAD / ")
