"""Pinned packages, fetched into .services/ at their first use, and programs that run from there."""

import fcntl
import hashlib
import os
import shutil
import socket
import subprocess
import sys
import tarfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

SERVICES = Path(__file__).parents[2] / ".services"
START_SECONDS = 60
Command = Sequence[str | Path]


class AppError(Exception):
    pass


def npm_file(package: str, path: str) -> bytes:
    """A file of a package such as "vue@3.5.47". Its dependencies are not fetched, and none of its scripts run."""

    def fetch(folder: Path) -> None:
        call(["npm", "pack", "--ignore-scripts", package], folder)

    folder = _cached(f"npm-{package.replace('/', '-')}", fetch)
    with tarfile.open(next(folder.glob("*.tgz"))) as archive:
        if not (file := archive.extractfile(f"package/{path}")):
            raise AppError(f"{path} of {package} is not a file")
        return file.read()


def environment(name: str) -> Path:
    """The `bin` folder of a virtual environment that holds requirements/NAME.txt."""
    pins = Path(__file__).with_name("requirements") / f"{name}.txt"

    def install(folder: Path) -> None:
        call([sys.executable, "-m", "venv", "--without-pip", folder], folder)
        pip: Command = [sys.executable, "-m", "pip", "--python", folder / "bin/python"]
        call([*pip, "install", "--no-deps", "--no-compile", "-r", pins], folder)

    return _cached(f"{name}-{hashlib.sha256(pins.read_bytes()).hexdigest()[:8]}", install) / "bin"


def _cached(name: str, fill: Callable[[Path], None]) -> Path:
    """Tests that run at once wait for each other, and an interrupted fetch starts again."""
    folder = SERVICES / name
    SERVICES.mkdir(exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fill(folder)
            (folder / ".complete").touch()
    return folder


def _variables() -> dict[str, str]:
    # The environments are installed uncompiled, so Python must keep what it compiles.
    return os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPATH": ""}


def call(command: Command, folder: Path) -> None:
    if not shutil.which(command[0]):
        raise AppError(f"{command[0]} is not installed")
    done = subprocess.run(command, cwd=folder, env=_variables(), capture_output=True, text=True)
    if done.returncode:
        raise AppError(f"{' '.join(map(str, command))} failed:\n{(done.stdout + done.stderr)[-3000:]}")


def free_port(host: str) -> int:
    with socket.create_server((host, 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def listening(command: Command, folder: Path, host: str, port: int) -> Iterator[None]:
    """Run a server in `folder` for the length of the block, which begins once its port is open."""
    output, deadline = folder / "output", time.monotonic() + START_SECONDS
    with (
        output.open("w") as log,
        subprocess.Popen(command, cwd=folder, env=_variables(), stdout=log, stderr=log) as server,
    ):
        try:
            while not _is_open(host, port):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise AppError(f"{command[0]} did not start:\n{output.read_text()[-3000:]}")
                time.sleep(0.05)
            yield
        finally:
            server.kill()


def _is_open(host: str, port: int) -> bool:
    with suppress(OSError), socket.create_connection((host, port), 1):
        return True
    return False
