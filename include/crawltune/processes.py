"""Helper processes: fresh interpreters that end when their parent does."""

from __future__ import annotations

import ctypes
import os
import signal
import sys

_PR_SET_PDEATHSIG = 1
_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    # Otherwise glibc gives the parser's memory back to the system after each page, and faults it in for the next.
    "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
    "MALLOC_MMAP_THRESHOLD_": str(16 << 20),
}


def python_command(module: str, *arguments: str) -> tuple[list[str], dict[str, str]]:
    """The command and the environment that run a module, with the packages that this process sees."""
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path)), **_ENVIRONMENT}
    return [sys.executable, "-P", "-m", module, *arguments], environment


def end_with_parent(parent: int) -> None:
    """The kernel does it, so it works in the middle of any call. It counts the thread that started this process."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
    if os.getppid() != parent:
        os._exit(1)
