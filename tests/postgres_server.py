"""A real PostgreSQL on loopback, for as long as a file of tests runs."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture(scope="module")
def postgres():
    """The URL of an empty database. Each test file gets its own, as Airflow leaves tables behind."""
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not initdb:
        pytest.fail("PostgreSQL is not installed: initdb was not found")
    user, port = "nobody" if os.geteuid() == 0 else None, free_port()  # the server refuses to run as root
    with tempfile.TemporaryDirectory() as home:
        if user:
            shutil.chown(home, user)

        def call(program, *arguments):
            command = [Path(initdb).resolve().with_name(program), "-D", f"{home}/data", *arguments]
            subprocess.run(command, user=user, cwd=home, check=True, stdout=subprocess.DEVNULL)

        call("initdb", "-U", "crawltune", "-A", "trust", "-E", "UTF8", "--no-sync")
        call("pg_ctl", "-l", f"{home}/log", "-o", f"-h 127.0.0.1 -p {port} -k {home} -F", "-w", "start")
        try:
            yield f"postgresql://crawltune@127.0.0.1:{port}/postgres"
        finally:
            call("pg_ctl", "-m", "immediate", "-w", "stop")
