"""A driver in a process of its own, for tests to kill: `driver.py ENGINE LOCATION` runs a job that hangs."""

import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from crawltune.engines.hadoop import HadoopEngine
from crawltune.engines.local import LocalEngine
from crawltune.storage.fs import open_files
from tests.engines import jobs

ENGINES = {"local": lambda: LocalEngine(2), "hadoop": HadoopEngine}


@contextmanager
def running(engine_name, files):
    command = [sys.executable, "-m", "tests.engines.driver", engine_name, files.location]
    with subprocess.Popen(command, cwd=Path(__file__).parents[2]) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(condition, seconds=90, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause)
    return value


def task_pid(files):
    return int(wait_for(lambda: [name for name in files.names("pids") if name.isdecimal()], pause=0.25)[0])


def alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


if __name__ == "__main__":
    ENGINES[sys.argv[1]]().run(jobs.submission(jobs.HANG, open_files(sys.argv[2]), [{}]), jobs.Watcher())
