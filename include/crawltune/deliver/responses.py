"""Reads stored responses again, under the parser's limits and with none of the user's code."""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from crawltune.config import Settings
from crawltune.model.document import Response
from crawltune.parse.pipeline import Pipeline
from crawltune.parse.reading import HTML_TYPES, response_of
from crawltune.parse.sandbox import SandboxError
from crawltune.storage.archive.texts import TextStore

T = TypeVar("T")
_ANY_SIZE = 1 << 30


class Responses:
    """With `sandboxed`, threads may share it, and each gets a process of its own."""

    def __init__(self, texts: TextStore, settings: Settings, *, sandboxed: bool) -> None:
        self._texts = texts
        self._limit = settings.requests.content_limit
        self._settings = Settings({"parser.timeout": settings.parsing.timeout})
        self._is_sandboxed = sandboxed
        self._pipelines: dict[int, Pipeline] = {}

    @property
    def pipeline(self) -> Pipeline:
        if (thread := threading.get_ident()) not in self._pipelines:
            self._pipelines[thread] = Pipeline(self._settings, sandbox_all=self._is_sandboxed)
        return self._pipelines[thread]

    def at(self, url: str, path: str | None, offset: int | None, *, is_whole: bool = False) -> Response | None:
        """None if it is lost or damaged. A copy that was read whole is so again, whatever today's limit."""
        stored = self._texts.response(path, offset, max(self._limit, _ANY_SIZE * is_whole))
        return response_of(url, stored.body, dict(stored.headers)) if stored else None

    def of_html(self, function: Callable[..., T], response: Response | None, *arguments: Any) -> T | None:
        """None if it is no HTML page, or defeats the function."""
        with suppress(SandboxError):
            if response and response.media_type in HTML_TYPES:
                return self.pipeline.guarded(function, response, *arguments)
        return None

    def close(self) -> None:
        for pipeline in self._pipelines.values():
            pipeline.close()
