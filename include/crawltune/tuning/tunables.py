"""The settings that the tuner may choose, and the values that they have when nobody does."""

from __future__ import annotations

from collections.abc import Mapping

from crawltune.config.table import FETCH_THREADS, QUOTA_SECONDS
from crawltune.engines.contract import COMBINE, MAPS, REDUCES
from crawltune.model.values import Value

SORT_MB = "mapreduce.task.io.sort.mb"
SPILL_PERCENT = "mapreduce.map.sort.spill.percent"
SORT_FACTOR = "mapreduce.task.io.sort.factor"
COMPRESS = "mapreduce.map.output.compress"
SHUFFLE_BUFFER = "mapreduce.reduce.shuffle.input.buffer.percent"
SHUFFLE_MERGE = "mapreduce.reduce.shuffle.merge.percent"
REDUCE_BUFFER = "mapreduce.reduce.input.buffer.percent"
MAP_MEMORY = "mapreduce.map.memory.mb"
REDUCE_MEMORY = "mapreduce.reduce.memory.mb"
SLOW_START = "mapreduce.job.reduce.slowstart.completedmaps"
UBER = "mapreduce.job.ubertask.enable"
SPECULATE = "mapreduce.reduce.speculative"

HEAP_SHARE = 0.4  # of a container; the engine leaves the rest to Python

Numbers = dict[str, float]  # a conf of tunable settings alone

DEFAULTS: Numbers = {
    MAPS: 2,
    REDUCES: 1,
    COMBINE: True,
    SORT_MB: 100,
    SPILL_PERCENT: 0.8,
    SORT_FACTOR: 10,
    COMPRESS: False,
    SHUFFLE_BUFFER: 0.7,
    SHUFFLE_MERGE: 0.66,
    REDUCE_BUFFER: 0.0,
    MAP_MEMORY: 1024,
    REDUCE_MEMORY: 1024,
    SLOW_START: 0.05,
    UBER: False,
    SPECULATE: True,
    FETCH_THREADS: 128,
    QUOTA_SECONDS: 0.0,
}


def effective(conf: Mapping[str, Value]) -> Numbers:
    """Every tunable setting, typed. A user's Hadoop settings arrive as text."""
    values = dict(DEFAULTS)
    for name in DEFAULTS.keys() & conf.keys():
        kind = type(DEFAULTS[name])
        value = conf[name]
        values[name] = str(value).lower() == "true" if kind is bool else kind(float(value))
    return values


def heap_mb(conf: Numbers, memory_setting: str) -> float:
    return float(conf[memory_setting] * HEAP_SHARE)
