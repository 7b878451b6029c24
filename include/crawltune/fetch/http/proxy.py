"""An HTTP proxy: its password, and the tunnel through which https passes it (RFC 9110, section 9.3.6)."""

from __future__ import annotations

import asyncio
import re
import socket
from base64 import b64encode
from typing import NamedTuple

from crawltune.config import Settings
from crawltune.fetch.http import response as r


class Proxy(NamedTuple):
    port: int
    headers: dict[str, str]  # for the proxy alone, so never sent inside a tunnel

    @classmethod
    def of(cls, settings: Settings) -> Proxy:
        access = settings.access
        pair = f"{access.proxy_username}:{access.proxy_password}"
        token = b64encode(pair.encode("latin-1" if max(pair) <= "\xff" else "utf-8")).decode()  # as `requests` does
        return cls(access.proxy_port, {"Proxy-Authorization": f"Basic {token}"} if access.proxy_username else {})

    async def open_tunnel(self, opened: socket.socket, authority: str) -> None:
        """Raises FetchError, and then has closed the socket."""
        loop = asyncio.get_running_loop()
        lines = [f"CONNECT {authority} HTTP/1.1", f"Host: {authority}", *map(": ".join, self.headers.items())]
        head = b""
        try:
            await loop.sock_sendall(opened, "\r\n".join((*lines, "\r\n")).encode())
            # In TLS the client speaks first, so nothing that is read here belongs to the host.
            while not (answer := re.match(rb"(?s)(?:HTTP/1\.\d 1.*?\n\r?\n)*+(.*?)\n\r?\n", head)):
                if len(head) > r.MAX_HEADER_BYTES:
                    raise r.FetchError(r.NO_TUNNEL)
                if not (piece := await loop.sock_recv(opened, 4096)):
                    raise r.FetchError(r.CLOSED)
                head += piece
            if not re.match(rb"HTTP/1\.\d 2\d\d", answer[1]):
                raise r.FetchError(r.PROXY_LOGIN if re.match(rb"HTTP/1\.\d 407", answer[1]) else r.NO_TUNNEL)
        except BaseException as error:  # a time-out too
            opened.close()
            if isinstance(error, ConnectionError):
                raise r.FetchError(r.CLOSED) from None
            raise
