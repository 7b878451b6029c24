"""Keeps two attempts of an exclusive task apart.

A container outlives a NodeManager that crashes. YARN then takes it for dead, and Hadoop starts another attempt beside
it. So each attempt leaves a mark, and ends when it sees a later one, which waits for long enough to be seen.
"""

from __future__ import annotations

import os
import threading
import time
from contextlib import suppress

from crawltune.errors import CrawlError
from crawltune.storage.fs import Files

LOOK_SECONDS = 2.0
WAIT_SECONDS = 2 * LOOK_SECONDS + 1


def take_over(files: Files, folder: str, attempt: str) -> None:
    """`folder` is the task's own. Attempts' numbers only grow, under a new application master too."""
    number = int(attempt.rpartition("-")[2])

    def marks() -> list[int]:
        return [int(name) for name in files.names(folder) if name.isdecimal()]

    def give_way() -> None:
        while True:
            with suppress(OSError, CrawlError):  # the task may well outlast a hitch in HDFS
                if max(marks(), default=number) > number:
                    os._exit(1)
            time.sleep(LOOK_SECONDS)

    with files.create(f"{folder}/{number}"):
        pass
    threading.Thread(target=give_way, daemon=True).start()
    if len(marks()) > 1:
        time.sleep(WAIT_SECONDS)
