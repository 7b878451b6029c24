"""A cache that is bounded by the bytes of its values."""

from __future__ import annotations

import threading
from collections import OrderedDict
from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class LruCache(Generic[K, V]):
    """Drops what was used longest ago. Threads may share it."""

    def __init__(self, most_bytes: int) -> None:
        self._entries = OrderedDict[K, tuple[V, int]]()
        self._room = most_bytes
        self._lock = threading.Lock()

    def get(self, key: K) -> V | None:
        with self._lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            return self._entries[key][0]

    def put(self, key: K, value: V, size: int) -> None:
        with self._lock:
            self._room += self._entries.pop(key, (None, 0))[1] - size
            self._entries[key] = value, size
            while self._room < 0:
                self._room += self._entries.popitem(last=False)[1][1]
