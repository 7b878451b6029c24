"""Helper processes: fresh interpreters or forks, which end when their parent does."""

from __future__ import annotations

import ctypes
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable

_PR_SET_PDEATHSIG = 1
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
# Otherwise glibc gives the parser's memory back to the system after each page, and faults it in for the next.
_TRIM_BYTES = 64 << 20
_MMAP_BYTES = 16 << 20
LIBRARY_SETTINGS = {  # each is read when its library is loaded
    "OPENBLAS_NUM_THREADS": "1",  # NumPy would start a spinning thread for each core
    "ARROW_DEFAULT_MEMORY_POOL": "system",  # its own pool takes huge pages, and gives them back between batches
}
_ENVIRONMENT = {
    **LIBRARY_SETTINGS,
    "MALLOC_TRIM_THRESHOLD_": str(_TRIM_BYTES),
    "MALLOC_MMAP_THRESHOLD_": str(_MMAP_BYTES),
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


def can_fork() -> bool:
    """Only Linux ends a fork with its parent, and another thread's locks would stay locked in it.

    A process that was started with SIGCHLD ignored cannot wait for its forks.
    """
    can_wait = signal.getsignal(signal.SIGCHLD) != signal.SIG_IGN
    return sys.platform == "linux" and threading.active_count() == 1 and can_wait


def fork(work: Callable[[], None]) -> int:
    """The id of a copy of this process, which does `work` and ends without running its parent's clean-ups."""
    parent = os.getpid()
    if child := os.fork():
        return child
    try:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        end_with_parent(parent)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
            mallopt(_M_TRIM_THRESHOLD, _TRIM_BYTES)
            mallopt(_M_MMAP_THRESHOLD, _MMAP_BYTES)
        work()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)
