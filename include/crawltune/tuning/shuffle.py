"""Hadoop's sort, spill, merge and shuffle, after Herodotou's published performance models."""

from __future__ import annotations

import heapq
import math
from dataclasses import dataclass

from crawltune.tuning import tunables as names
from crawltune.tuning.tunables import Numbers

RECORD_METADATA = 16  # bytes that the sort buffer spends on each record
IN_MEMORY_SEGMENT = 0.25  # a larger share of the shuffle buffer goes straight to disk

# The JVM's seconds for a record or a byte, on an ordinary core and disk. Measured runs scale the whole job.
PIPE_RECORD, PIPE_BYTE = 4e-7, 5e-9  # Streaming's handling of a line, on its way from or to Python
COMPARISON = 1.2e-7  # keys are URLs, which differ only after many bytes
MERGE_RECORD = 5e-7
DISK_BYTE = 3e-9
NETWORK_BYTE = 5e-9
COMPRESS_BYTE, DECOMPRESS_BYTE, COMPRESSED_SHARE = 2.5e-8, 5e-9, 0.25


@dataclass(frozen=True)
class MapSide:
    seconds: float
    spills: int
    spilled_records: float


def rewritten_spills(spills: int, factor: int) -> int:
    """How many spills' worth of data the passes before the last merge write. Each merges the smallest files."""
    if spills <= factor:
        return 0
    sizes = [1] * spills
    total = 0
    width = (spills - 1) % (factor - 1) + 1
    width = factor if width == 1 else width  # a short first pass makes all later ones full
    while len(sizes) > factor:
        merged = sum(heapq.heappop(sizes) for _ in range(width))
        heapq.heappush(sizes, merged)
        total = total + merged
        width = factor
    return total


def _stored_share(conf: Numbers) -> float:
    return COMPRESSED_SHARE if conf[names.COMPRESS] else 1.0


def map_side(records: float, width: float, reducers: int, conf: Numbers) -> MapSide:
    """One map task that emits `records` lines of `width` bytes."""
    if records < 1:
        return MapSide(0.0, 0, 0.0)
    per_spill = max(1.0, conf[names.SORT_MB] * 2**20 * conf[names.SPILL_PERCENT] // (width + RECORD_METADATA))
    spills = math.ceil(records / per_spill)
    writes = 1.0 if spills == 1 else 2 + rewritten_spills(spills, int(conf[names.SORT_FACTOR])) / spills
    sorting = records * math.log2(max(2.0, min(records, per_spill) / reducers)) * COMPARISON
    size = records * width
    coding = size * (writes * COMPRESS_BYTE + (writes - 1) * DECOMPRESS_BYTE) if conf[names.COMPRESS] else 0.0
    disk = size * _stored_share(conf) * (2 * writes - 1) * DISK_BYTE
    seconds = records * (PIPE_RECORD + (writes - 1) * MERGE_RECORD) + size * PIPE_BYTE + sorting + coding + disk
    return MapSide(seconds, spills, records * writes)


def reduce_side(records: float, width: float, maps: int, conf: Numbers) -> float:
    """The seconds that one reducer takes to fetch and merge `records` lines."""
    size = records * width
    heap = names.heap_mb(conf, names.REDUCE_MEMORY) * 2**20
    if size < 1:
        return 0.0
    buffer = heap * conf[names.SHUFFLE_BUFFER]
    segment = size / maps
    if segment > buffer * IN_MEMORY_SEGMENT:
        files = maps
        in_memory = 0.0
    else:
        per_file = max(1, math.ceil(buffer * conf[names.SHUFFLE_MERGE] / segment))
        files = maps // per_file
        in_memory = (maps % per_file) * segment
    on_disk = size - min(in_memory, heap * conf[names.REDUCE_BUFFER])
    passes = 1 + rewritten_spills(files, int(conf[names.SORT_FACTOR])) / max(1, files)
    # What came through memory and goes to disk is merged on its way there. A large segment is only copied.
    merges = passes + (on_disk / size if segment <= buffer * IN_MEMORY_SEGMENT else 0)
    coding = (size * DECOMPRESS_BYTE + on_disk * passes * (COMPRESS_BYTE + DECOMPRESS_BYTE)) * conf[names.COMPRESS]
    moving = (size * NETWORK_BYTE + 2 * on_disk * passes * DISK_BYTE) * _stored_share(conf)
    return float(records * (PIPE_RECORD + merges * MERGE_RECORD) + size * PIPE_BYTE + coding + moving)
