"""Labelled pages as the model sees them: outlines, with how much of each line the label holds."""

import re
import zlib
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np

from benchmarks.stored_pages import read_labelled
from crawltune.parse.extract.main.extraction import is_of_forum, restated_outline
from crawltune.parse.extract.main.features import Features
from crawltune.parse.extract.main.layout import Layout
from crawltune.parse.extract.main.model import terms_of
from crawltune.parse.extract.main.outline import Outline
from crawltune.parse.extract.tree import plain_tree
from crawltune.urls.domains import domain_of

_RUN = 4  # so many words in a row are not in the label by chance


def read_page(utf8: bytes) -> tuple[Outline, bool]:
    """The outline and whether it is a forum's."""
    return restated_outline(plain_tree(utf8), utf8), is_of_forum(utf8)


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def site_of(row: dict[str, str]) -> str:
    return domain_of(urlsplit(row["url"]).hostname or "")


def is_held_out(row: dict[str, str]) -> bool:
    """A fifth of WCXB's sites. The news articles are too few to spare any."""
    return row["source"] == "wcxb" and zlib.crc32(site_of(row).encode()) % 5 == 0


def _runs(some: list[str]) -> zip:
    return zip(*(some[step:] for step in range(_RUN)), strict=False)


def shares_in_label(lines: list[list[str]], label: str) -> np.ndarray:
    """Of each line's words. A text that the page has more often than the label counts where its neighbours fit."""
    wanted = words(label)
    runs, whole = set(_runs(wanted)), {tuple(words(line)) for line in label.splitlines()}
    flat = [word for line in lines for word in line]
    starts = np.flatnonzero([run in runs for run in _runs(flat)])
    covered = np.zeros(len(flat))
    covered[(starts[:, None] + np.arange(_RUN)).ravel()] = 1
    sizes = np.array([len(line) for line in lines])
    before, ends = np.concatenate(([0], covered.cumsum())), sizes.cumsum()
    shares = (before[ends] - before[ends - sizes]) / np.maximum(1, sizes)
    fit = np.convolve(shares, [1, 2, 4, 2, 1])[2:-2]
    copies = defaultdict(list)
    for number, line in enumerate(lines):
        copies[tuple(line)].append(number)
    spaced = f" {'  '.join(wanted)} "
    for line, numbers in copies.items():
        if line in whole:
            shares[numbers] = 1
        if len(numbers) > 1 and shares[numbers].any():
            times = max(1, spaced.count(f" {'  '.join(line)} "))
            shares[sorted(numbers, key=lambda number: -fit[number])[times:]] = 0
    return shares


@dataclass
class Example:
    site: str
    kind: str  # `news` for Scrapinghub's set
    file: str
    is_held_out: bool
    is_forum: bool
    page: Layout
    features: Features
    terms: tuple
    label: Counter
    shares: np.ndarray
    weights: np.ndarray  # how much each line can move the page's F1

    def f1(self, numbers: list[int]) -> float:
        found = Counter(words(" ".join(self.page.outline.lines[number].text for number in numbers)))
        return 2 * (found & self.label).total() / (found.total() + self.label.total())


def _example(row: dict[str, str], file: str) -> Example:
    outline, is_forum = read_page(row["html"].encode(errors="replace"))
    if not outline.lines:  # a page without text still counts in the mean
        outline, is_forum = read_page(b"<p>.")
    outline.unread = outline.doubtful = []  # nodes would keep every page's tree in memory
    for box in outline.boxes:
        box.node = None
    for line in outline.lines:
        line.nodes = []
    lines, label = [words(line.text) for line in outline.lines], Counter(words(row["main_text"]))
    page, sizes = Layout(outline), np.array([len(line) for line in lines])
    shares = shares_in_label(lines, row["main_text"])
    terms = terms_of(outline)
    weights = sizes / (label.total() + 100)
    return Example(
        *(site_of(row), row["kind"] if row["source"] == "wcxb" else "news", file, is_held_out(row), is_forum),
        *(page, Features(page, terms[1], is_forum=is_forum), terms, label, shares, weights),
    )


def read_examples(folder: Path) -> list[Example]:
    return [_example(row, path.name) for path in sorted(folder.glob("pages*.jsonl.xz")) for row in read_labelled(path)]
