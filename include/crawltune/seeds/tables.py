"""Seed lists saved from a spreadsheet: a column of URLs, and other columns as metadata."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice, takewhile
from typing import NamedTuple

from crawltune.seeds.lines import NUMBER_KEYS, SeedLine, is_bare_host, is_blank

HEAD_LINES = 50  # the header lies within these
_SEPARATORS = "\t;,|"
# The first of these that a header has names the URLs' column.
_URL_COLUMNS = ("url", "urls", "seedurl", "seed", "seeds", "uri", "link", "links", "website", "address", "site")
_URL_CELL = re.compile(r"""(?:^|[\t;,|])[ "]*https?://""", re.IGNORECASE)
_DECIMAL = re.compile(r"-?(?:\d+|[1-9]\d{0,2}(?:[. \xa0\u202f]\d{3})+),\d+")
_MAYBE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")


class _Layout(NamedTuple):
    separator: str
    skipped: int  # lines before the first row
    names: list[str]  # empty without a header
    url_column: int


def _cells(line: str, separator: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
    except csv.Error:
        return []


def _is_url(cell: str) -> bool:
    is_host = is_bare_host(cell) and not cell[-1].isdigit() and cell.lower() not in NUMBER_KEYS
    return is_host or _URL_CELL.match(cell) is not None


def _header(number: int, line: str) -> _Layout | None:
    for separator in sorted(_SEPARATORS, key=lambda each: -len(_cells(line, each))):
        cells = _cells(line, separator)
        plain = [re.sub(r"[\s_-]", "", cell).lower() for cell in cells]
        if name := next((name for name in _URL_COLUMNS if name in plain), None):
            return _Layout(separator, number, cells, plain.index(name))
    return None


def _layout(head: list[str], is_table: bool) -> _Layout | None:
    lines = [(n, line) for n, line in enumerate(head, 1) if not is_blank(line) or re.match(r"\s*#[,;|\t]", line)]
    above = takewhile(lambda each: not _URL_CELL.search(each[1]), lines)
    # A title, such as "Seeds", can look like a header. The real one names more columns, or comes later.
    if headers := [layout for number, line in above if (layout := _header(number, line))]:
        return max(headers, key=lambda layout: (sum(map(bool, layout.names)), layout.skipped))
    for number, line in lines if is_table else ():
        separator = max(_SEPARATORS, key=lambda each: len(_cells(line, each)))
        cells = _cells(line, separator)
        if places := [place for place, cell in enumerate(cells) if _is_url(cell)]:
            # The line above is the header, whatever it calls the URLs, if it has as many cells.
            names = _cells(head[number - 2], separator) if number > 1 and not is_blank(head[number - 2]) else []
            if len(names) >= len(cells) and names[places[0]]:
                return _Layout(separator, number - 1, names, places[0])
            return _Layout(separator, number - 1, [], places[0]) if separator != "\t" or places[0] else None
    return None


def _value(cell: str, separator: str) -> str:
    """A decimal comma becomes a point. `1,234` may be a thousand, except where the separator tells the locale."""
    if _DECIMAL.fullmatch(cell) and (separator == ";" or not _MAYBE_THOUSANDS.fullmatch(cell)):
        return re.sub(r"[^\d,-]", "", cell).replace(",", ".")
    return cell


def _row(cells: list[str], layout: _Layout) -> tuple[str, dict[str, str], str]:
    """The URL, the fields, and what is wrong, if anything."""
    url = cells[layout.url_column] if layout.url_column < len(cells) else ""
    fields = {}
    for place, cell in enumerate(cells):
        name = layout.names[place] if place < len(layout.names) else None
        if place == layout.url_column or not cell or name == "":
            continue
        if name is None:
            name, found, cell = cell.partition("=")
            if not found or layout.names:
                return (
                    url,
                    {},
                    f"its cell {place + 1} has no column name: add a header, or quote a URL with {layout.separator!r}",
                )
        fields[NUMBER_KEYS.get(name.lower(), name)] = _value(cell, layout.separator)
    return url, fields, "" if url else "its URL cell is empty"


def _rows(lines: Iterator[str], layout: _Layout) -> Iterator[tuple[int, SeedLine]]:
    # Strict, since a quote that is never closed would silently swallow the rows below it.
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=layout.separator, skipinitialspace=True, strict=True)
    while True:
        number = layout.skipped + reader.line_num + 1
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            last = layout.skipped + reader.line_num
            yield number, SeedLine("this row", {}, f"it is not valid CSV up to line {last} ({error}): check its quotes")
            continue
        if any(cells) and not cells[0].startswith("#") and cells != layout.names:
            yield number, SeedLine(*_row(cells, layout))


def seed_lines(lines: Iterable[str], name: str = "") -> Iterator[tuple[int, SeedLine]]:
    """Each seed with its line number. A header makes a table of any file; without one, the file's name decides."""
    rest = iter(lines)
    head = list(islice(rest, HEAD_LINES))
    if layout := _layout(head, name.lower().endswith((".csv", ".tsv"))):
        yield from _rows(chain(head[layout.skipped :], rest), layout)
    else:
        yield from ((n, SeedLine(line)) for n, line in enumerate(chain(head, rest), 1) if not is_blank(line))
