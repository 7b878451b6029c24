"""A MariaDB of one's own, on loopback."""

from __future__ import annotations

import os
import secrets
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pymysql

from dev.postgres import free_port

START_SECONDS = 60


def _wait(server: subprocess.Popen[bytes], port: int, password: str) -> None:
    deadline = time.monotonic() + START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(pymysql.OperationalError):
            return pymysql.connect(host="127.0.0.1", port=port, user="crawltune", password=password).close()
        time.sleep(0.2)
    raise RuntimeError("MariaDB did not start")


@contextmanager
def running(home: Path) -> Iterator[str]:
    """Yields the URL of an empty database, which lies in `home`."""
    if not (program := shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin")):
        raise RuntimeError("MariaDB is not installed: mariadbd was not found")
    options = ["--no-defaults", f"--datadir={home / 'data'}", *["--user=root"] * (os.geteuid() == 0)]
    subprocess.run(["mariadb-install-db", *options, "--skip-test-db"], check=True, capture_output=True)
    password, port = secrets.token_hex(16), free_port()
    (start := home / "start.sql").write_text(
        f"CREATE DATABASE rag;\nGRANT ALL ON *.* TO crawltune@'%' IDENTIFIED BY '{password}' WITH GRANT OPTION;\n"
    )
    options += ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={home / 'socket'}", f"--init-file={start}"]
    with subprocess.Popen([program, *options, "--skip-name-resolve"], stderr=subprocess.DEVNULL) as server:
        try:
            _wait(server, port, password)
            yield f"mariadb://crawltune:{password}@127.0.0.1:{port}/rag"
        finally:
            server.terminate()
