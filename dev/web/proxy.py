"""A proxy on loopback that opens tunnels, and only to loopback addresses."""

import socket
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from ipaddress import ip_address

OPEN = b"HTTP/1.1 200 Connection established\r\n\r\n"


@dataclass
class Tunnels:
    port: int = 0
    heads: list[str] = field(default_factory=list)  # of the CONNECT requests


def _copy(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(1 << 16):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)


@contextmanager
def serve_tunnels(answer: bytes = OPEN) -> Iterator[Tunnels]:
    """On 127.0.0.1. After an `answer` that does not end with OPEN, it closes the connection."""
    tunnels = Tunnels()

    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            head = ""
            while line := self.rfile.readline().decode().strip():
                head += f"{line}\n"
            tunnels.heads.append(head)
            host, _, port = head.split()[1].rpartition(":")
            self.request.sendall(answer)
            if answer.endswith(OPEN) and ip_address(host).is_loopback:
                with socket.create_connection((host, int(port))) as far:
                    for each in (far, self.request):
                        each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=_copy, args=(far, self.request), daemon=True).start()
                    _copy(self.request, far)

    class Server(socketserver.ThreadingTCPServer):
        daemon_threads = True
        request_queue_size = 1024

    with Server(("127.0.0.1", 0), Handler) as server:
        tunnels.port = server.server_address[1]
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield tunnels
        finally:
            server.shutdown()
