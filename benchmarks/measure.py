"""What benchmarks share: timing a command, and summing up repeated runs."""

import ctypes
import os
import shlex
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

CRAWLTUNE = Path(sys.executable).with_name("crawltune")
STRAGGLER_SECONDS = 10  # how long a command's descendants may outlive it
_PR_SET_CHILD_SUBREAPER = 36


class BenchmarkError(Exception):
    """A run failed or did other work than asked, so its time means nothing."""


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu_seconds: float  # user and system, of the command and all its descendants
    peak_mb: float  # of its largest process
    total_mb: float  # resident in all its processes together, which counts shared pages several times


def _watch_memory(pid: int, ended: threading.Event, peaks: list[int]) -> None:
    while not ended.wait(0.25):
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            peaks.append(sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))


def time_command(command: Sequence[str | Path]) -> Timing:
    """Run a command to its end. Its output is shown only if it fails."""
    _adopt_orphans()
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, process_group=0)
        ended, peaks = threading.Event(), [0]
        threading.Thread(target=_watch_memory, args=(process.pid, ended, peaks), daemon=True).start()
        try:
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
            process.returncode = os.waitstatus_to_exitcode(status)
            cpu_seconds = usage.ru_utime + usage.ru_stime + _cpu_of_orphans(process.pid)
        except BaseException:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise
        finally:
            ended.set()
        if process.returncode:
            output.seek(0)
            shown = shlex.join(map(str, command))
            raise BenchmarkError(f"{shown} ended with status {process.returncode}:\n{output.read()[-2000:]}")
    return Timing(seconds, cpu_seconds, usage.ru_maxrss / 1024, max(peaks) / 2**20)


def _adopt_orphans() -> None:
    """A process's CPU time goes to whoever waits for it. Be that one for workers that outlive their parent."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _cpu_of_orphans(group: int) -> float:
    total, deadline = 0.0, time.monotonic() + STRAGGLER_SECONDS
    while time.monotonic() < deadline:
        try:
            pid, _, usage = os.wait4(-group, os.WNOHANG)
        except ChildProcessError:
            return total
        if pid:
            total += usage.ru_utime + usage.ru_stime
        else:
            time.sleep(0.02)
    raise BenchmarkError(f"The command left processes running for more than {STRAGGLER_SECONDS} s.")


def median_with_range(values: Iterable[float], digits: int = 2) -> str:
    """Such as "2.50 (2.41 to 2.73)"."""
    ordered = sorted(values)
    return f"{statistics.median(ordered):.{digits}f} ({ordered[0]:.{digits}f} to {ordered[-1]:.{digits}f})"
