"""Runs one map or reduce attempt. Engines differ only in how records travel between the two."""

from __future__ import annotations

import logging
import resource
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from operator import itemgetter

import msgspec
import pyarrow as pa

from crawltune.engines.contract import COMBINE, AnyJob, AnyTask, Shuffle, TaskReport
from crawltune.model.values import Json
from crawltune.support import batches

BUFFER_BYTES = 32 << 20


def _buffered(shuffle: Shuffle, task: AnyTask, tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Gather a map's output. What the combiner shrinks well stays, to be combined with what follows."""
    combine = shuffle.combine if task.conf.get(COMBINE, True) else None

    def combined(buffered: list[pa.Table]) -> pa.Table:
        whole = pa.concat_tables(buffered)
        if combine is None:
            return whole
        with task.timing("combine"):
            return batches.conform(combine(task, whole), shuffle.schema)

    buffered: list[pa.Table] = []
    size = 0
    for table in tables:
        task.counters["map_output_records"] += len(table)
        buffered.append(batches.conform(table, shuffle.schema))
        size += buffered[-1].nbytes
        if size >= BUFFER_BYTES:
            buffered = [combined(buffered)]
            size = buffered[0].nbytes
            if size >= BUFFER_BYTES // 2:
                yield buffered.pop()
                size = 0
    if buffered:
        yield combined(buffered)


def run_map(job: AnyJob, task: AnyTask, splits: list[Json], send: Callable[[pa.Table], None]) -> None:
    task.counters["input_bytes"] += sum(split.get("bytes", 0) for split in splits)
    output = job.map(task, job.read_splits(splits))
    if job.shuffle:
        for table in _buffered(job.shuffle, task, output or ()):
            task.counters["shuffle_records"] += len(table)
            task.counters["shuffle_bytes"] += table.nbytes
            if len(table):
                with task.timing("send"):
                    send(table)


def run_reduce(job: AnyJob, task: AnyTask, tables: Iterable[pa.Table]) -> None:
    """`tables` holds each key's records together and in order."""
    shuffle = job.shuffle
    assert shuffle

    def received() -> Iterator[pa.Table]:
        stream = iter(tables)
        while True:
            with task.timing("receive"):
                table = next(stream, None)
            if table is None:
                return
            task.counters["reduce_input_records"] += len(table)
            yield table

    stretches = (stretch for table in received() for stretch in batches.runs(table, shuffle.key))
    for key, group in groupby(stretches, itemgetter(0)):
        task.counters["reduce_keys"] += 1
        shuffle.reduce(task, key, (table for _, table in group))


def _peak_bytes() -> int:
    # On Linux, getrusage starts from the peak of the parent, which under Hadoop is a JVM.
    with suppress(OSError), open("/proc/self/status") as status:
        for line in status:
            if line.startswith("VmHWM:"):
                return int(line.split()[1]) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def measured(kind: str, index: int, task: AnyTask, work: Callable[[], None]) -> TaskReport:
    start = time.perf_counter()
    cpu = time.process_time()
    work()
    peak = _peak_bytes()
    seconds = time.perf_counter() - start
    cpu_seconds = time.process_time() - cpu
    outputs, findings = msgspec.to_builtins([task.outputs, task.findings])
    return TaskReport(kind, index, seconds, cpu_seconds, peak, dict(task.counters), task.timers, outputs, findings)


def prepare_process() -> None:
    """Set up a process that does nothing but run tasks, one at a time."""
    import gc

    batches.keep_pandas_out()
    logging.getLogger("crawltune").setLevel(logging.ERROR)  # the driver has read the same files, and said so
    # Tasks are the unit of parallelism; Arrow's own threads would only compete with other tasks.
    pa.set_cpu_count(1)
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
