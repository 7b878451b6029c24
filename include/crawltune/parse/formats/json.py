"""JSON bodies, such as the pages of an API."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator
from typing import Any

from crawltune.model.document import Content, Document, Response, Wanted
from crawltune.parse.decode.charset import to_utf8
from crawltune.parse.formats.html import squeeze

_OF_REQUEST = re.compile(
    r"(?:request|trace|correlation)[_-]?id|generated(?:[_-]?(?:at|on))?|server[_-]?time", re.IGNORECASE
)


def _finite(number: str) -> float | None:
    return value if math.isfinite(value := float(number)) else None


def data_in(response: Response) -> Any:
    """Raises ValueError. NaN and infinity, which some servers send and no table takes, become null."""
    text = to_utf8(response.body, response.content_type, is_html=False)[0].decode("utf-8-sig", "replace")
    try:
        return json.loads(text, parse_constant=_finite, parse_float=_finite, strict=False)
    except RecursionError:
        raise ValueError("it is nested too deep") from None


def _leaves(data: Any) -> Iterator[tuple[str, Any]]:
    """Each plain value with the names that lead to it. Without places in lists, so that an insertion moves nothing."""
    waiting = [("", data)]
    while waiting:
        path, value = waiting.pop()
        if isinstance(value, dict) and value:
            waiting += [(f"{path[-200:]}.{name}" if path else name, value[name]) for name in reversed(value)]
        elif isinstance(value, list) and value:
            waiting += [(path, each) for each in reversed(value)]
        else:
            yield path, value


def _spelled(value: Any, *, quoted: bool = False) -> str:
    return value if isinstance(value, str) and not quoted else json.dumps(value, ensure_ascii=False)


def _whole(text: str) -> str:
    """An escape may stand for half a character."""
    return text.encode(errors="replace").decode()


class JsonParser:
    media_types = ("application/json", "text/json", "*+json")

    def parse(self, response: Response) -> Document:
        try:
            values = [value for _, value in _leaves(data_in(response))]
        except ValueError as error:
            return Document(error=f"not valid JSON: {error!s:.200}" if response.body.strip() else None)
        said = (_spelled(value) for value in values if isinstance(value, str | int | float))
        return Document(text=squeeze(_whole(" ".join(said))))


def _line(path: str, value: str) -> str:
    return _whole(f"{path}: {value}" if path else value)


def json_content(response: Response, wanted: Wanted) -> Content:
    try:
        data = data_in(response)
        pretty = _whole(json.dumps(data, ensure_ascii=False, indent=2)) if wanted.markdown else None
    except (ValueError, RecursionError):
        return Content()
    lines = [_line(path, _spelled(value)) for path, value in _leaves(data)]
    return Content(lines, markdown=pretty and f"```json\n{pretty}\n```")


def _by_value(data: Any, is_envelope: bool = True) -> Any:
    """Outside its lists, which hold the records, an answer may tell of the request."""
    if isinstance(data, dict):
        names = (name for name in sorted(data) if not (is_envelope and _OF_REQUEST.fullmatch(name)))
        return {name: _by_value(data[name], is_envelope) for name in names}
    if isinstance(data, list):
        return [_by_value(each, False) for each in data]
    return int(data) if isinstance(data, float) and data.is_integer() else data


def compared_lines(markdown: str) -> tuple[list[str], str]:
    """For what `json_content` has made: lines for a diff, and a text that is equal for equal data."""
    data = _by_value(json.loads(markdown.removeprefix("```json").removesuffix("```")))
    return [_line(path, _spelled(value, quoted=True)) for path, value in _leaves(data)], json.dumps(data)
