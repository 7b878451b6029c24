"""Small jobs for the engines' tests. Workers import this module, so it is kept light."""

import os
import signal
import sys
import time
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa

from crawltune.engines.contract import MAPS, REDUCES, Job, Shuffle, Submission


class Watcher:
    def __init__(self):
        self.units, self.messages, self.urls = 0, [], []

    def advance(self, units):
        self.units += units

    def say(self, message):
        self.messages.append(message)

    def track(self, url):
        self.urls.append(url)


def submission(job, files, splits, params=None, conf=None):
    return Submission(job, files, splits, params or {}, {MAPS: 2, REDUCES: 1, **(conf or {})}, "work")


RECORDS = pa.schema({"key": pa.string(), "rank": pa.float64(), "name": pa.string(), "note": pa.string()})


def emit_rows(task, splits):
    print("printing does no harm")
    for split in splits:
        task.advance(len(split["rows"]))
        yield pa.Table.from_pylist(split["rows"], RECORDS)


def collect(task, key, tables):
    task.outputs.append({"key": key, "rows": pa.concat_tables(tables).to_pylist()})


GROUP = Job("Group", emit_rows, Shuffle(RECORDS, "key", ("rank", "name"), collect))

AMOUNTS = pa.schema({"key": pa.int32(), "amount": pa.decimal128(38, 18)})


def emit_amounts(task, splits):
    for _ in splits:
        yield pa.table({"key": [n % 16 for n in range(1600)], "amount": [Decimal("0.1")] * 1600}, AMOUNTS)


def add_up(task, table):
    return table.group_by("key").aggregate([("amount", "sum")]).rename_columns({"amount_sum": "amount"})


def total(task, key, tables):
    task.outputs.append({"key": key, "total": float(add_up(task, pa.concat_tables(tables))["amount"][0].as_py())})


SUM = Job("Sum", emit_amounts, Shuffle(AMOUNTS, "key", (), total, add_up))


def write_files(task, splits):
    for split in splits:
        with task.files.create(f"out/{task.attempt}") as file:
            file.write(f"{split['name']} {task.params['greeting']} {task.conf['own.setting']}".encode())
        task.outputs.append({"path": f"out/{task.attempt}"})


WRITE = Job("Write", write_files, exclusive=True)


def divide_by_nothing(task, key, tables):
    task.outputs.append({"share": 1 / 0})


FAIL = Job("Fail", emit_amounts, Shuffle(AMOUNTS, "key", (), divide_by_nothing))


def die_once(task, name):
    if name not in task.files.names("died"):
        task.files.publish(f"died/{name}", b"")
        os.kill(os.getpid(), signal.SIGKILL)


def emit_and_die(task, splits):
    yield from emit_amounts(task, splits)
    die_once(task, "map")


def total_and_die(task, key, tables):
    total(task, key, tables)
    if key == 5:
        die_once(task, "reduce")


DIE = Job("Die", emit_and_die, Shuffle(AMOUNTS, "key", (), total_and_die))


def hang(task, splits):
    task.advance(3)
    task.files.publish(f"pids/{os.getpid()}", b"")
    time.sleep(task.params.get("seconds", 200))


HANG = Job("Hang", hang, exclusive=True)

WIDE = pa.schema({"key": pa.int32(), "rank": pa.int64(), "text": pa.string()})


def emit_much(task, splits):
    random = np.random.default_rng(1)
    for _ in range(task.params["rows"] // 10_000):
        text = pa.array(random.integers(10**17, 10**18, 10_000)).cast(pa.string())
        text = pa.compute.binary_repeat(text, 14)
        yield pa.table({"key": np.zeros(10_000, np.int32), "rank": random.integers(0, 2**62, 10_000), "text": text})


def check_order(task, key, tables):
    last = -1
    for table in tables:
        ranks = table["rank"].to_numpy()
        task.counters["out_of_order"] += int((np.diff(ranks, prepend=last) < 0).sum())
        last = ranks[-1]


SPILL = Job("Spill", emit_much, Shuffle(WIDE, "key", ("rank",), check_order))


def locate(task, splits):
    import ssl

    import duckdb
    import httptools

    modules = [os, ssl, pa, httptools, duckdb, sys.modules["crawltune"]]
    task.outputs.append({"places": [sys.executable, *(str(Path(module.__file__)) for module in modules)]})


LOCATE = Job("Locate", locate)


def wait_for_company(task, splits):
    while len(task.files.names("pids")) < task.params["company"]:
        time.sleep(0.01)


WAIT = Job("Wait", wait_for_company)


def keep_company(task, splits):
    task.files.publish(f"pids/{os.getpid()}", b"")
    while not task.waits_for_end(60):
        pass
    if splits[0].get("dies"):
        os.kill(os.getpid(), signal.SIGKILL)
    task.outputs.append(1 / splits[0]["number"])


COMPANY = Job("Company", keep_company, exclusive=True)
