"""A PostgreSQL of one's own, on loopback."""

from __future__ import annotations

import os
import secrets
import shutil
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class PostgresError(Exception):
    pass


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def find_initdb() -> Path | None:
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return Path(found).resolve() if found else None


@contextmanager
def running(home: Path, *, durable: bool = True) -> Iterator[str]:
    """Yields the URL of its database, which lies in `home` and is made at the first start."""
    if not (initdb := find_initdb()):
        raise PostgresError("PostgreSQL is not installed: initdb was not found")
    user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
    home.mkdir(0o700, parents=True, exist_ok=True)
    if not (password := home / "password").exists():
        password.write_text(secrets.token_hex(16))
    for path in (home, password) if user else ():
        shutil.chown(path, user)

    def call(program: str, *arguments: str, check: bool = True) -> None:
        command = [initdb.with_name(program), "-D", home / "data", *arguments]
        done = subprocess.run(command, user=user, cwd="/", capture_output=True, text=True, start_new_session=True)
        if check and done.returncode:
            raise PostgresError(f"{program} failed: {done.stderr.strip()}")

    if not (home / "data").exists():
        call("initdb", "-U", "crawltune", "-A", "scram-sha-256", f"--pwfile={password}", "-E", "UTF8", "--no-sync")
    call("pg_ctl", "-m", "fast", "-w", "stop", check=False)  # one that a killed start has left
    options = f"-h 127.0.0.1 -p {(port := free_port())} -k '' {'' if durable else '-F'}"
    call("pg_ctl", "-l", str(home / "log"), "-o", options, "-w", "start")
    try:
        yield f"postgresql://crawltune:{password.read_text()}@127.0.0.1:{port}/postgres"
    finally:
        call("pg_ctl", "-m", "fast", "-w", "stop", check=False)
