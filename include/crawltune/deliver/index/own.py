"""The user's destination, with the parts that they may leave out, and a page's failure kept to that page."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from crawltune.config.code import Code
from crawltune.errors import CrawlError
from crawltune.model.document import StoredPage
from crawltune.plugins import PluginError, load

MOST_FAILURES_IN_A_ROW = 20  # beyond which the pages are not to blame


class OwnDestination:
    def __init__(self, code: Code) -> None:
        self._code = code
        self._own = load(code)
        self._in_a_row = 0
        self.name = str(getattr(self._own, "name", "") or code.label)

    def _failure(self, error: Exception) -> CrawlError:
        failure = PluginError.of(self._code, error)
        return CrawlError(f"{failure}. Run `crawltune index` again when that is mended, and it will catch up.")

    def _call(self, method: str, argument: object) -> Any:
        try:
            return getattr(self._own, method)(argument) if hasattr(self._own, method) else None
        except Exception as error:
            raise self._failure(error) from None

    def open(self, checkpoint: str) -> bool:
        return self._call("open", checkpoint) is True

    def write(self, pages: Sequence[StoredPage]) -> dict[str, str]:
        """A batch that fails is halved, until the page at fault is found."""
        try:
            refused = self._own.write(pages)
        except Exception as error:
            if isinstance(error, ConnectionError | TimeoutError) or self._in_a_row >= MOST_FAILURES_IN_A_ROW:
                raise self._failure(error) from None
            if len(pages) > 1:
                return self.write(pages[: len(pages) // 2]) | self.write(pages[len(pages) // 2 :])
            self._in_a_row += 1
            return {pages[0].url: ascii(f"{type(error).__name__}: {PluginError.of(self._code, error).detail}")}
        self._in_a_row = 0
        reasons = refused if isinstance(refused, Mapping) else {}
        return {page.url: ascii(f"{reasons[page.url]!s:.300}") for page in pages if page.url in reasons}

    def delete(self, urls: Sequence[str]) -> None:
        self._call("delete", urls)

    def commit(self, checkpoint: str) -> None:
        self._call("commit", checkpoint)
