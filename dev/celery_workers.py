"""A Redis on loopback, and Celery workers that share only what the machines of a cluster would."""

from __future__ import annotations

import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from dev.airflow_server import START_SECONDS, Airflow, StartError
from dev.postgres import free_port


@contextmanager
def broker(home: Path) -> Iterator[dict[str, str]]:
    """Yields the variables that make an Airflow send its tasks through it."""
    port, password = free_port(), secrets.token_hex(16)
    home.mkdir(parents=True, exist_ok=True)
    (home / "redis.conf").write_text(f'bind 127.0.0.1\nport {port}\nrequirepass {password}\nsave ""\nlogfile log\n')
    with subprocess.Popen(["redis-server", "./redis.conf"], cwd=home) as server:
        try:
            while not _listens(port):
                if server.poll() is not None:
                    raise StartError(f"Redis did not start; see {home}/log")
                time.sleep(0.1)
            yield {
                "AIRFLOW__CORE__EXECUTOR": "CeleryExecutor",
                "AIRFLOW__CELERY__BROKER_URL": f"redis://:{password}@127.0.0.1:{port}/0",
                "AIRFLOW__CELERY__SYNC_PARALLELISM": "1",
                "AIRFLOW__CRAWLTUNE__PRELOAD": "False",
            }
        finally:
            server.kill()


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Worker:
    """It writes its tasks' logs where the API server reads them, since a log server would listen on every interface."""

    def __init__(self, airflow: Airflow, home: Path, slots: int = 2, **more: str) -> None:
        self.home = home
        (home / "tmp").mkdir(parents=True, exist_ok=True)
        own = {"HOME": str(home), "AIRFLOW_HOME": str(home / "airflow"), "TMPDIR": str(home / "tmp")}
        own["AIRFLOW__LOGGING__BASE_LOG_FOLDER"] = f"{airflow.env['AIRFLOW_HOME']}/logs"
        self._env = {name: value for name, value in airflow.env.items() if not name.startswith("XDG_")} | own | more
        self._options = ["-c", str(slots), "-H", f"{home.name}@localhost", "--pid", str(home / "pid")]
        self.start()

    def start(self) -> None:
        (self.home / "pid").unlink(missing_ok=True)
        quiet = ["--skip-serve-logs", "--without-mingle", "--without-gossip"]
        command = [sys.executable, "-m", "airflow", "celery", "worker", *quiet, *self._options]
        with (self.home / "worker.log").open("w") as log:
            options = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, "start_new_session": True}
            self._process = psutil.Popen(command, env=self._env, cwd=self.home, **options)

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while " ready." not in (self.home / "worker.log").read_text():
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise StartError(f"A worker did not start; see {self.home}/worker.log")
            time.sleep(0.5)

    @property
    def processes(self) -> list[psutil.Process]:
        return [self._process, *self._process.children(recursive=True)] if self._process.poll() is None else []

    def kill(self) -> None:
        """With all that it has started, as when its machine is lost."""
        for process in self.processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self._process.wait()
