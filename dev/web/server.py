"""An HTTP/1.1 server for loopback addresses that logs every request and can misbehave on demand."""

import asyncio
import errno
import socket
import ssl
import threading
import time
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from http.client import responses
from itertools import count, pairwise

from dev.web.messages import Request, Response, Site

CHUNK_BYTES = 1000
DRIP_SECONDS = 0.1
PORT_ATTEMPTS = 20
MOST_LISTENERS = 500


@dataclass(slots=True)
class Hit:
    """One request, logged on arrival, with times on `time.monotonic`.

    `end` is taken just before the last bytes are written, so no client can have seen the whole answer earlier.
    `status` stays 0 if no answer was sent.
    """

    host: str
    path: str
    headers: dict[str, str]
    status: int
    start: float
    end: float
    connection: int = 0  # equal for requests that shared one


class Web:
    """The addresses of the running sites, and the requests that they have received."""

    def __init__(self, sites: dict[str, Site], port: int, scheme: str) -> None:
        self.port = port
        self.log: list[Hit] = []
        self._sites = sites
        self._scheme = scheme

    def url(self, path: str = "/", host: str | None = None) -> str:
        """The URL of `path` on `host`, by default the first site."""
        host = host or next(iter(self._sites))
        return f"{self._scheme}://{f'[{host}]' if ':' in host else host}:{self.port}{path}"

    def paths(self, host: str | None = None) -> list[str]:
        """The requested paths in order of arrival, without /robots.txt."""
        return [hit.path for hit in self.log if host in (None, hit.host) and hit.path != "/robots.txt"]

    def gaps(self, host: str) -> list[float]:
        """Seconds from the end of each response to the next request, robots.txt included."""
        hits = [hit for hit in self.log if hit.host == host]
        return [after.start - before.end for before, after in pairwise(hits)]

    def clear(self) -> None:
        """Empty the log. `Request.count` goes on counting."""
        self.log.clear()


@contextmanager
def serve(sites: dict[str, Site], tls: ssl.SSLContext | None = None, port: int = 0) -> Iterator[Web]:
    """Serve each site on its loopback address, all on `port` or a free one, from a background thread.

    An exception in a site's own code drops that connection, and is raised again when the block ends.
    """
    port, listeners = _listen(sites, port)
    web = Web(sites, port, "https" if tls else "http")
    server = _Server(sites, web)
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_until_complete, args=(server.run(listeners, tls),), daemon=True)
    thread.start()
    try:
        yield web
    finally:
        loop.call_soon_threadsafe(server.stop.set)
        thread.join()
        loop.close()
        if server.errors:
            raise server.errors[0]


def _listen(hosts: Collection[str], wanted: int) -> tuple[int, list[socket.socket]]:
    """The kernel picks a port that is free on the first address; it may be taken on another."""
    if len(hosts) > MOST_LISTENERS:
        # A socket for each would use up the open files. This one takes every address, but only on the loopback device.
        every = socket.socket()
        every.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
        every.bind(("0.0.0.0", wanted))
        return every.getsockname()[1], [every]
    for _ in range(PORT_ATTEMPTS):
        port, listeners = wanted, []
        with ExitStack() as opened:
            try:
                for host in hosts:
                    family = socket.AF_INET6 if ":" in host else socket.AF_INET
                    listener = socket.create_server((host, port), family=family, backlog=1024)
                    listeners.append(opened.enter_context(listener))
                    port = listener.getsockname()[1]
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise
            else:
                opened.pop_all()
                return port, listeners
    raise OSError(errno.EADDRINUSE, "found no port that is free on every address")


class _Server:
    def __init__(self, sites: dict[str, Site], web: Web) -> None:
        self.stop = asyncio.Event()
        self.errors: list[Exception] = []
        self._sites = sites
        self._web = web
        self._connections = count(1)
        self._counts: Counter[tuple[str, str]] = Counter()

    async def run(self, listeners: list[socket.socket], tls: ssl.SSLContext | None) -> None:
        servers = [
            await asyncio.start_server(self._converse, sock=listener, ssl=tls, backlog=1024, limit=2**20)
            for listener in listeners
        ]
        await self.stop.wait()
        for server in servers:
            server.close()
        while tasks := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            # asyncio sets this only on sockets that it made; without it a short last write waits 40 ms.
            writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            host, number = writer.get_extra_info("sockname")[0], next(self._connections)
            while await self._exchange(host, number, reader, writer):
                pass
            writer.close()
            await writer.wait_closed()
        except (OSError, asyncio.IncompleteReadError, asyncio.LimitOverrunError, asyncio.CancelledError):
            pass  # the client went away, or the server is stopping
        finally:
            writer.transport.abort()

    async def _exchange(
        self, host: str, number: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> bool:
        """Answer one request, and say whether the connection stays open."""
        head = await reader.readuntil(b"\r\n\r\n")
        start = time.monotonic()
        path, headers = _parse_head(head)
        hit = Hit(host, path, headers, 0, start, start, number)
        self._web.log.append(hit)
        self._counts[host, path] += 1
        sent = (
            head.partition(b" ")[0].decode("latin-1"),
            await reader.readexactly(int(headers.get("content-length", 0))),
        )
        response = self._answer(Request(host, self._web.port, path, headers, self._counts[host, path], *sent))
        if response.wait:
            await asyncio.sleep(response.wait)
        if response.fault == "hang":
            with suppress(OSError):
                await reader.read()
            return False
        await _send(response, hit, writer)
        closing = "close" in (headers.get("connection", "").lower(), response.header("connection").lower())
        return not closing and response.fault not in ("drop", "cut")

    def _answer(self, request: Request) -> Response:
        site = self._sites[request.host]
        entry = site if callable(site) else site.get(request.path)
        try:
            answer = entry(request) if callable(entry) else entry
        except Exception as error:
            self.errors.append(error)
            return Response(fault="drop")
        return answer if isinstance(answer, Response) else Response("Not found", 404)


def _parse_head(head: bytes) -> tuple[str, dict[str, str]]:
    request_line, *lines = head[:-4].decode("latin-1").split("\r\n")
    fields = (line.partition(":") for line in lines)
    path = request_line.partition(" ")[2].rpartition(" ")[0]
    return path, {name.lower(): value.strip() for name, _, value in fields}


async def _send(response: Response, hit: Hit, writer: asyncio.StreamWriter) -> None:
    if response.fault == "drop":
        hit.end = time.monotonic()
        return
    head, body = _serialize(response)
    hit.status = response.status
    if response.fault == "drip":
        pieces = [head, *(bytes([byte]) for byte in body)]
    else:
        pieces = [head + (body[: len(body) // 2] if response.fault == "cut" else body)]
    for number, piece in enumerate(pieces):
        if number:
            await asyncio.sleep(DRIP_SECONDS)
        if writer.is_closing():
            return
        hit.end = time.monotonic()
        writer.write(piece)
        await writer.drain()


def _serialize(response: Response) -> tuple[bytes, bytes]:
    headers, body = dict(response.headers), response.body
    if response.status in (204, 304):  # RFC 9112, section 6.3: these have no body
        body = b""
    elif response.header("transfer-encoding").lower() == "chunked":
        chunks = [body[start : start + CHUNK_BYTES] for start in range(0, len(body), CHUNK_BYTES)]
        body = b"".join(b"%x\r\n%b\r\n" % (len(chunk), chunk) for chunk in [*chunks, b""])
    elif not response.header("content-length"):
        headers["Content-Length"] = str(len(body))
    lines = [f"HTTP/1.1 {response.status} {responses.get(response.status, 'Unknown')}"]
    lines += [f"{name}: {line}" for name, value in headers.items() for line in value.split("\n")]
    # UTF-8, as real servers send it in a Location; a lone surrogate stands for a raw byte.
    return "\r\n".join([*lines, "", ""]).encode("utf-8", "surrogateescape"), body
