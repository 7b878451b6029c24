"""Worker processes that live as long as the engine, and never longer than its process.

They are fresh interpreters: a fork would inherit the crawl's lock and the caller's threads, and multiprocessing's spawn
re-imports the main script, which breaks inside an Airflow task. The command line and a small round's task fork their
first ones before they have opened the crawl, so that the libraries are loaded once.
"""

from __future__ import annotations

import importlib
import os
import signal
import subprocess
from collections.abc import Sequence
from functools import partial
from multiprocessing.connection import Pipe

from crawltune.support.processes import fork, python_command


class Worker:
    def __init__(self, preload: Sequence[str] = ()) -> None:
        self.connection, theirs = Pipe()
        command, environment = python_command("crawltune.engines.worker", str(theirs.fileno()), *preload)
        with theirs:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,  # never written: its closing tells the worker that this process is gone
                pass_fds=[theirs.fileno()],
                env=environment,
            )

    def stop(self) -> int:
        self.process.kill()
        self.process.communicate()
        self.connection.close()
        return self.process.returncode


class Fork(Worker):
    def __init__(self, preload: Sequence[str]) -> None:
        from crawltune.engines import worker
        from crawltune.support.batches import keep_pandas_out

        keep_pandas_out()
        for module in preload:
            importlib.import_module(module)
        self.connection, theirs = Pipe()
        with theirs:
            self._pid = fork(partial(worker.serve, theirs))

    def stop(self) -> int:
        os.kill(self._pid, signal.SIGKILL)
        self.connection.close()
        return os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
