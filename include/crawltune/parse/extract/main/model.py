"""How likely each line is to be content, by two passes of boosted trees. `weights.md` says where they come from."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from itertools import repeat
from math import sqrt
from pathlib import Path
from typing import Any

import numpy as np

from crawltune.parse.extract.main.features import Features, Hints, name_terms, text_terms
from crawltune.parse.extract.main.layout import Array, Layout
from crawltune.parse.extract.main.outline import Outline

WEIGHTS = Path(__file__).with_name("weights.npz")
UNIT = 1024  # Weights are whole multiples of its inverse, so that the order of adding them makes no difference.
_BATCH = 128  # lines, whose arrays then stay in the processor's cache

Terms = list[tuple[str, ...]]


def terms_of(outline: Outline) -> tuple[Terms, ...]:
    """In the order of `Hints`."""
    texts = [text_terms(line.text) for line in outline.lines]
    return (
        [name_terms(f"{box.tag} {box.names}") for box in outline.boxes],
        texts,
        [name_terms(line.marks) for line in outline.lines],
        [texts[box.start] if box.end - box.start > 1 else () for box in outline.boxes],
    )


def hint(vocabulary: dict[str, int], items: Terms) -> Array:
    weight, zeros = vocabulary.get, repeat(0)
    values = {terms: sum(map(weight, terms, zeros)) / sqrt(len(terms) + 1) / UNIT for terms in set(items)}
    return np.array([values[terms] for terms in items])


def _logistic(odds: Array) -> Array:
    """Near enough, and without `exp`, whose last digit differs between machines."""
    power = 1 - odds.clip(-30, 30) / 256
    for _ in range(8):
        power *= power
    return np.asarray(1 / (1 + power))


@dataclass(frozen=True)
class Forest:
    """Full trees of one depth, a row for each. Node n has the children 2n and 2n + 1, and the root is 1."""

    features: Array
    limits: Array  # above its limit, a value goes to the second child
    leaves: Array

    def chances(self, rows: Array) -> Array:
        """`rows` holds a row for each feature, and a column for each line."""
        count, width = self.leaves.shape
        offsets = np.arange(count) * width
        features = self.features.astype(np.intp)
        sums = []
        for first in range(0, rows.shape[1], _BATCH):
            batch = np.ascontiguousarray(rows[:, first : first + _BATCH].T)
            lines = np.arange(len(batch))[:, None] * len(rows)
            nodes = 2 + (batch[:, features[:, 1]] > self.limits[:, 1])
            for _ in range(width.bit_length() - 2):
                places = nodes + offsets
                nodes += nodes
                nodes += batch.take(features.take(places) + lines) > self.limits.take(places)
            sums.append(self.leaves.take(nodes + (offsets - width)).sum(1, np.int64))
        return _logistic(np.concatenate(sums) / UNIT)


@dataclass(frozen=True)
class Model:
    vocabularies: list[dict[str, int]]  # in the order of `Hints`
    first: Forest
    second: Forest

    def chances(self, page: Layout, *, is_forum: bool) -> Array:
        terms = terms_of(page.outline)
        return self.chances_of(Features(page, terms[1], is_forum=is_forum), terms)

    def chances_of(self, features: Features, terms: tuple[Terms, ...]) -> Array:
        rows = features.of_lines(Hints(*map(hint, self.vocabularies, terms)))
        return self.second.chances(np.vstack((rows, features.of_chances(self.first.chances(rows)))))

    def save(self, path: Path) -> None:
        arrays: dict[str, Any] = {}
        for name, vocabulary in zip(Hints._fields, self.vocabularies, strict=True):
            arrays[f"{name}_terms"] = np.frombuffer("\n".join(vocabulary).encode(), np.uint8)
            arrays[f"{name}_weights"] = np.array(list(vocabulary.values()), np.int16)
        for name, forest in (("first", self.first), ("second", self.second)):
            arrays |= {f"{name}_{part}": values for part, values in vars(forest).items()}
        np.savez_compressed(path, **arrays)


@cache
def load(path: Path = WEIGHTS) -> Model:
    with np.load(path, allow_pickle=False) as arrays:
        vocabularies = [
            dict(zip(arrays[f"{n}_terms"].tobytes().decode().split("\n"), arrays[f"{n}_weights"].tolist(), strict=True))
            for n in Hints._fields
        ]
        first, second = (
            Forest(*(arrays[f"{name}_{part}"] for part in ("features", "limits", "leaves")))
            for name in ("first", "second")
        )
    return Model(vocabularies, first, second)
