"""A worker process of the local engine, and its shuffle: each map leaves an Arrow file with batches by key."""

from __future__ import annotations

import gc
import importlib
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from typing import Any

import pyarrow as pa

from crawltune.engines import tasks
from crawltune.engines.contract import AnyJob, AnyTask, Shuffle, Task, TaskReport, find_job
from crawltune.errors import CrawlError, describe
from crawltune.model.values import Json
from crawltune.storage.fs import open_files
from crawltune.support import batches
from crawltune.support.processes import end_with_parent

PROGRESS_SECONDS = 0.2
SPARE_NICENESS = 10  # any lower in priority, and on a busy machine a round would wait long for its spare workers


def _map(job: AnyJob, task: AnyTask, splits: list[Json]) -> list[Json]:
    """Returns where each key's records lie."""
    pieces: list[Json] = []
    path = os.path.join(task.scratch, f"{task.attempt}.arrow")
    with ExitStack() as stack:
        writer = stack.enter_context(pa.ipc.new_file(path, job.shuffle.schema)) if job.shuffle else None

        def send(table: pa.Table) -> None:
            assert job.shuffle
            assert writer
            for key, rows in batches.runs(batches.sort(table, [job.shuffle.key]), job.shuffle.key):
                for batch in rows.to_batches(batches.CHUNK_ROWS):
                    pieces.append({"key": key, "path": path, "batch": len(pieces), "rows": len(batch)})
                    writer.write_batch(batch)

        tasks.run_map(job, task, splits, send)
    return pieces


def _read(pieces: list[Json]) -> Iterator[pa.Table]:
    for piece in pieces:
        with pa.OSFile(piece["path"]) as file:
            yield pa.Table.from_batches([pa.ipc.open_file(file).get_batch(piece["batch"])])


def _in_order(shuffle: Shuffle, task: AnyTask, keys: list[list[Json]]) -> Iterator[pa.Table]:
    for pieces in keys:
        yield from batches.sort_stream(_read(pieces), shuffle.order, task.scratch) if shuffle.order else _read(pieces)


class _Progress:
    def __init__(self, send: Callable[[tuple[str, int]], None]) -> None:
        self._send = send
        self._units = 0
        self._next = 0.0

    def add(self, units: int) -> None:
        self._units += units
        if time.monotonic() >= self._next:
            self.flush()

    def flush(self) -> None:
        if self._units:
            self._send(("advance", self._units))
        self._units = 0
        self._next = time.monotonic() + PROGRESS_SECONDS


def run_order(
    order: Json, send: Callable[[tuple[str, int]], None], waits_for_end: Callable[[float], bool] = lambda _: True
) -> tuple[TaskReport, list[Json]]:
    job = find_job(order["job"])
    progress = _Progress(send)
    attempt = f"{order['id']}-{order['kind'][0]}{order['index']}-{order['attempt']}"
    params = job.read_params(order["params"])
    task: AnyTask = Task(open_files(order["location"]), params, order["conf"], attempt, order["scratch"], progress.add)
    task.waits_for_end = waits_for_end
    pieces: list[Json] = []

    def work() -> None:
        if order["kind"] == "map":
            pieces.extend(_map(job, task, order["input"]))
        else:
            assert job.shuffle
            tasks.run_reduce(job, task, _in_order(job.shuffle, task, order["input"]))

    report = tasks.measured(order["kind"], order["index"], task, work)
    progress.flush()
    return report, pieces


def _exit_with_parent() -> None:
    os.read(0, 1)
    os._exit(1)


def _run_beside(order: Json, connection: Connection) -> tuple[str, Any]:
    """The next message says that the other job has ended."""
    os.nice(max(0, SPARE_NICENESS - os.nice(0)))
    connection.send(("begun", order["id"]))
    return ("skipped", None) if connection.poll() else ("done", run_order(order, lambda _: None, connection.poll))


def serve(connection: Connection, preload: Sequence[str] = ()) -> None:
    tasks.prepare_process()
    with suppress(EOFError, ConnectionError):
        # While the driver loads its own libraries, or runs a job that needs only one worker.
        for module in preload:
            if not connection.poll():
                importlib.import_module(module)
        gc.freeze()
        while True:
            if (order := connection.recv()) is None:
                continue
            reply: tuple[str, Any]
            try:
                is_beside = order.get("is_beside")
                reply = _run_beside(order, connection) if is_beside else ("done", run_order(order, connection.send))
            except CrawlError as error:
                reply = "failed", str(error)
            except OSError as error:
                reply = "failed", describe(error)
            except Exception:
                reply = "failed", f"\n{traceback.format_exc()}"
            connection.send(reply)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    end_with_parent(os.getppid())  # the thread below cannot act while a parser holds the interpreter
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    serve(Connection(int(sys.argv[1])), sys.argv[2:])


if __name__ == "__main__":
    main()
