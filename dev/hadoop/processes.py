"""Start detached processes, and end only those whose recorded id still belongs to them."""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from layout import ClusterError


@dataclass(frozen=True)
class Process:
    """The leader of a process group. Ids are reused, so `marker` must also appear in its command line."""

    pid: int
    marker: str

    def is_running(self) -> bool:
        return self.marker in _command_line(self.pid)

    def stop(self, grace_seconds: float) -> None:
        if not self._ends_on(signal.SIGTERM, grace_seconds):
            self.kill()

    def kill(self) -> None:
        if not self._ends_on(signal.SIGKILL, 10):
            raise ClusterError(f"Process {self.pid} ({self.marker}) survived SIGKILL")

    def _ends_on(self, signal_number: int, seconds: float) -> bool:
        if self.is_running():
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, signal_number)
        deadline = time.monotonic() + seconds
        while self.is_running() and time.monotonic() < deadline:
            time.sleep(0.05)
        return not self.is_running()


def recorded(pid_file: Path, marker: str) -> Process | None:
    """Return the process that `pid_file` names, if it is still running."""
    try:
        process = Process(int(pid_file.read_text(encoding="ascii")), marker)
    except (FileNotFoundError, ValueError):
        return None
    return process if process.is_running() else None


def start(command: Sequence[str], env: dict[str, str], log: Path, pid_file: Path) -> None:
    if log.exists():
        log.replace(log.with_suffix(".previous.log"))
    with log.open("wb") as output:
        child = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=env,
            cwd=log.parent,
            start_new_session=True,
        )
    pid_file.write_text(f"{child.pid}\n", encoding="ascii")


def _command_line(pid: int) -> str:
    if not Path("/proc/self").exists():
        command = ["ps", "-ww", "-o", "command=", "-p", str(pid)]
        return subprocess.run(command, capture_output=True, text=True, errors="replace", check=False).stdout
    try:
        return os.fsdecode(Path(f"/proc/{pid}/cmdline").read_bytes())
    except OSError:
        return ""
