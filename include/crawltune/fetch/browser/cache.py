"""The scripts and styles that a run's pages have loaded, so that each is asked for once."""

from __future__ import annotations

from collections import OrderedDict

from crawltune.fetch.browser.messages import Answer

MOST_BYTES = 128 << 20
Key = tuple[str, bool]  # a URL, and whether it was asked for with credentials


class Cache:
    def __init__(self) -> None:
        self._answers = OrderedDict[Key, Answer]()
        self._bytes = 0

    def get(self, key: Key) -> Answer | None:
        if key in self._answers:
            self._answers.move_to_end(key)
        return self._answers.get(key)

    def put(self, key: Key, answer: Answer) -> None:
        if key not in self._answers:
            self._answers[key] = answer
            self._bytes += answer.size
        while self._bytes > MOST_BYTES:
            self._bytes -= self._answers.popitem(last=False)[1].size
