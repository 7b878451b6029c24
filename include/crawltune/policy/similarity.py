"""How alike two texts are, by MinHash over their word triples."""

from __future__ import annotations

import re
import zlib

import numpy as np
from numpy.typing import NDArray

HASHES = 128
BANDS, BAND_WIDTH = 24, 4  # texts with a similarity of 0.65 share a band 99 times in 100
LEAST_WORDS = 8
# Scripts without spaces count a character as a word.
_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]|[^\W\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]+")
_FACTORS = np.random.RandomState(0).randint(0, 1 << 63, HASHES + 3, np.uint64) | np.uint64(1)
_AT_ONCE = 4096

Sketch = NDArray[np.uint16]


def sketch_of(text: str) -> Sketch | None:
    """None for a text that is too short to tell."""
    words = np.fromiter((zlib.crc32(word.encode()) for word in _WORD.findall(text.lower())), np.uint64)
    if len(words) < LEAST_WORDS:
        return None
    triples = words[:-2] * _FACTORS[0] + words[1:-1] * _FACTORS[1] + words[2:] * _FACTORS[2]
    triples ^= triples >> np.uint64(32)
    parts = (np.outer(triples[start : start + _AT_ONCE], _FACTORS[3:]) for start in range(0, len(triples), _AT_ONCE))
    least: NDArray[np.uint64] = np.min([part.min(axis=0) for part in parts], axis=0)
    return (least >> np.uint64(24)).astype(np.uint16)


def bands_of(sketch: Sketch) -> NDArray[np.int64]:
    return sketch[: BANDS * BAND_WIDTH].view(np.int64) + np.arange(BANDS)


def similarity(sketches: Sketch, one: Sketch) -> NDArray[np.float64]:
    """The share of triples that each of `sketches` has in common with `one`, give or take 0.04."""
    shares: NDArray[np.float64] = (sketches == one).mean(axis=-1)
    return shares


def agree(one: str, other: str, least: float) -> bool:
    first, second = sketch_of(one), sketch_of(other)
    return one == other if first is None or second is None else bool(similarity(first, second) >= least)
