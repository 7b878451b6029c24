"""Finds the lines of a seed list: a file, a folder of files, one URL, or lines given directly."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import IO

from crawltune.errors import BadInputError, describe
from crawltune.seeds.lines import SeedLine, made_safe, parse_seed, shown, without_password
from crawltune.seeds.tables import seed_lines
from crawltune.storage.fs import SCHEMES, open_files
from crawltune.support import textfile
from crawltune.support.textfile import expanded
from crawltune.urls.normalize import RejectedError
from crawltune.urls.rules import UrlRules

LISTED_REJECTS = 200
_PACKED = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")

_Source = tuple[str, Callable[[], IO[bytes]]]


def rejection(place: str, line: str, reason: object) -> str:
    return f"{place}: {shown(line)}: {reason}"


def listing(rejects: list[str], total: int) -> str:
    more = [f"... and {total - LISTED_REJECTS:,} more"] if total > LISTED_REJECTS else []
    return "".join(f"\n  {line}" for line in rejects[:LISTED_REJECTS] + more)


def _is_listed(name: str) -> bool:
    return not name.startswith((".", "_")) and not name.endswith("~")  # editors' and Hadoop's own files


def _open(path: Path) -> IO[bytes]:
    return path.open("rb")


def _remote(url: str) -> list[_Source]:
    parent, _, name = url.rstrip("/").rpartition("/")
    files = open_files(parent)
    entry = next((entry for entry in files.list("") if entry.name == name), None)
    if entry is None:
        raise BadInputError(f"The seed file {url} does not exist.")
    paths = [name]
    if entry.is_folder:
        paths = [f"{name}/{each.name}" for each in files.list(name) if _is_listed(each.name) and not each.is_folder]
    return [(path, partial(files.open, path)) for path in paths]


def _local(name: str) -> list[_Source]:
    path = expanded(name)
    if path.is_dir():
        found = [p for p in sorted(path.rglob("*")) if p.is_file() and all(map(_is_listed, p.relative_to(path).parts))]
        return [(str(each), partial(_open, each)) for each in found]
    if not path.exists():
        raise BadInputError(
            f"The seed file {without_password(name) or name} does not exist. To crawl one URL, start it with http:// or https://."
        )
    if not path.is_file():  # a pipe can be read only once
        with path.open("rb") as pipe:
            spool = tempfile.NamedTemporaryFile()  # noqa: SIM115 - the lambda keeps it until the list is dropped
            shutil.copyfileobj(pipe, spool)
            spool.flush()
        return [(name, lambda: _open(Path(spool.name)))]
    return [(name, partial(_open, path))]


class SeedList:
    def __init__(self, source: str | Sequence[str]) -> None:
        self._given: Sequence[str] = ()
        self._sources: list[_Source] = []
        self._name = "The seed list"
        if not isinstance(source, str):
            self._given = source
        elif source.startswith(SCHEMES):
            self._sources = _remote(source)
            self._name += f" {source}"
        elif "://" in source or not source.strip():
            self._given = source.splitlines()
        else:
            self._sources = _local(source)
            self._name += f" {source}"

    def __iter__(self) -> Iterator[tuple[str, SeedLine]]:
        """Each line that is not blank or a comment, after the place where it stands."""
        yield from ((f"line {n}", made_safe(line)) for n, line in seed_lines(self._given))
        for name, opened in self._sources:
            try:
                with opened() as file:
                    data = file.read()
            except OSError as error:
                raise BadInputError(f"Cannot read the seed file {describe(error)}.") from None
            if data.startswith(_PACKED):
                raise BadInputError(f"{name} is a workbook or an archive. Save the seeds as CSV or plain text.")
            for number, line in seed_lines(textfile.lines(data, name), name):
                yield f"{name} line {number}", made_safe(line)

    def check(self, rules: UrlRules, lines: int = 0) -> str:
        """Refuse a list without one valid URL, before anything is stored. Lists the rejects among its first `lines`."""
        rejects = []
        total = valid = 0
        for place, line in self:
            if valid and valid + total >= lines:
                break
            try:
                parse_seed(line.text, rules, line.cells, line.fault)
                valid += 1
            except RejectedError as reason:
                total += 1
                if total <= LISTED_REJECTS:
                    rejects.append(rejection(place, line.text, reason))
        if not total and not valid:
            raise BadInputError(f"{self._name} is empty: it holds no URL.")
        if not valid:
            raise BadInputError(f"{self._name} holds no valid URL:{listing(rejects, total)}")
        return listing(rejects, total)
