"""A name server on loopback, and a way to run a program with it as its only one. That needs root."""

import socket
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

ADDRESS = "127.20.53.1"
_TYPE_A, _NO_SUCH_NAME = 1, 3


@dataclass
class NameServer:
    prefix: list[str]  # what a command line starts with
    asked: Counter[str] = field(default_factory=Counter)  # questions for an IPv4 address, by name


def _question(query: bytes) -> tuple[str, int, int]:
    """The name, the type, and where the question ends (RFC 1035, section 4.1.2)."""
    end = query.index(0, 12)
    labels, rest = [], query[12:end]
    while rest:
        labels.append(rest[1 : 1 + rest[0]].decode())
        rest = rest[1 + rest[0] :]
    return ".".join(labels).lower(), int.from_bytes(query[end + 1 : end + 3]), end + 5


def _reply(query: bytes, address: str | None) -> bytes:
    _, kind, end = _question(query)
    has_record = bool(address) and kind == _TYPE_A
    numbers = (0x8180 | (0 if address else _NO_SUCH_NAME), 1, has_record, 0, 0)
    reply = query[:2] + b"".join(number.to_bytes(2) for number in numbers) + query[12:end]
    # The record points back at the question's name, and lives for a minute.
    return reply + bytes.fromhex("c00c 0001 0001 0000003c 0004") + socket.inet_aton(address) if has_record else reply


@contextmanager
def serve_names(addresses: Mapping[str, str | None], wait: float = 0.0) -> Iterator[NameServer]:
    """A name whose address is None gets no answer, and one that is not listed does not exist."""
    stop = threading.Event()

    def answer_all() -> None:
        while not stop.is_set():
            try:
                query, client = listener.recvfrom(512)
            except TimeoutError:
                continue
            name, kind, _ = _question(query)
            server.asked[name] += kind == _TYPE_A
            if addresses.get(name, "") is not None:
                threading.Timer(wait, listener.sendto, (_reply(query, addresses.get(name)), client)).start()

    with socket.socket(type=socket.SOCK_DGRAM) as listener, tempfile.NamedTemporaryFile("w") as conf:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)
        listener.settimeout(0.1)
        listener.bind((ADDRESS, 53))
        print(f"nameserver {ADDRESS}\noptions timeout:2", file=conf, flush=True)
        server = NameServer(
            ["unshare", "-m", "sh", "-c", f'mount --bind {conf.name} /etc/resolv.conf && exec "$@"', "-"]
        )
        (thread := threading.Thread(target=answer_all)).start()
        try:
            yield server
        finally:
            stop.set()
            thread.join()
