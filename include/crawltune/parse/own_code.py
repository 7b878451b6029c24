"""Runs the user's parsers and steps, and makes sure that what they return can be stored. Call these in the sandbox."""

from __future__ import annotations

import json
import mimetypes
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from crawltune.config.code import Code
from crawltune.model.document import Content, Document, Response
from crawltune.model.values import Json
from crawltune.parse.formats.html import squeeze
from crawltune.parse.formats.plain import plain_markdown
from crawltune.parse.reading import is_among, utf8_of, within_tag_limit
from crawltune.plugins import Parser, PluginError, Step, loaded, with_optional

_VAGUE_TYPES = ("application/octet-stream", "text/plain")


def parser_among(parsers: Sequence[Code], response: Response) -> Code | None:
    """A server that does not know a type calls it something vague, and then the URL's suffix counts."""
    kinds = [response.media_type]
    if parsers and response.media_type in _VAGUE_TYPES:
        kinds[:0] = filter(None, mimetypes.guess_type(response.url.partition("?")[0], strict=False)[:1])
    return next((code for kind in kinds for code in parsers if is_among(kind, loaded(code).media_types)), None)


@contextmanager
def _blaming(code: Code) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise PluginError.of(code, error) from None


def _with_text(response: Response) -> Response:
    is_binary = b"\0" in response.body[:1024] and not response.body.startswith((b"\xff\xfe", b"\xfe\xff"))
    return response if is_binary else replace(response, text=utf8_of(response)[0].decode("utf-8-sig", "replace"))


def _text(value: object, name: str) -> str | None:
    if not isinstance(value, str | None):
        raise TypeError(f"{name} must be text, not {type(value).__name__}")
    return value and value.encode(errors="replace").decode()


def _fields(value: object) -> Json:
    if not isinstance(value, dict | None):
        raise TypeError(f"fields must be a dict, not {type(value).__name__}")
    fields: Json = json.loads(json.dumps(value or {}, default=str, allow_nan=False))
    return fields


def _link(link: Any) -> tuple[str, str]:
    href, anchor = (link, "") if isinstance(link, str) else link
    return _text(href, "a link") or "", _text(anchor, "an anchor") or ""


def _checked(made: Content | Document) -> Content:
    texts = {name: _text(getattr(made, name), name) for name in ("title", "text", "language", "markdown")}
    return Content(fields=_fields(made.fields), **texts)  # type: ignore[arg-type]


def parse(code: Code, response: Response) -> tuple[Document, Content]:
    """The lines of its text are the main text."""
    parser: Parser = loaded(code)
    with _blaming(code):
        if not isinstance(made := parser.parse(_with_text(response)), Document):
            raise TypeError(f"it must return a Document, not {type(made).__name__}")
        if isinstance(made.links, str):
            raise TypeError("links must be a list")
        content = _checked(made)
        content.lines = (content.text or "").strip().splitlines()
        content.text = content.text and squeeze(content.text)
        document = Document(content.title, content.text, links=list(map(_link, made.links)))
        document.error, document.canonical = _text(made.error, "error"), _text(made.canonical, "canonical")
        return document, content


def extract(code: Code, response: Response) -> Json:
    """The simplest form of a step."""
    from crawltune.parse.formats.soup import make_soup

    function = with_optional(code, "url")
    with _blaming(code):
        fields = function(make_soup(within_tag_limit(utf8_of(response)[0])), response.url)
        if not isinstance(fields, dict | None):
            raise TypeError(f"it must return a dict, not {type(fields).__name__}")
        return _fields(fields)


def apply_step(code: Code, content: Content, response: Response) -> Content:
    """The forms of the text that the step has not edited follow its main text, so none keeps what it took out."""
    step: Step = with_optional(code, "response")
    main_text, text, markdown = content.main_text, content.text, content.markdown
    with _blaming(code):
        returned = step(content, _with_text(response))  # type: ignore[func-returns-value]
        if not isinstance(returned, Content | None):
            raise TypeError(f"it must change the content in place, and not return a {type(returned).__name__}")
        content = returned or content
        edited = _checked(content)
        edited.lines = [_text(line, "main_text") or "" for line in content.lines]
        edited.structured = _fields(content.structured)
    if edited.main_text != main_text:
        edited.text = squeeze(edited.main_text) if edited.text == text else edited.text
        edited.markdown = plain_markdown(edited.main_text) or None if edited.markdown == markdown else edited.markdown
    return edited
