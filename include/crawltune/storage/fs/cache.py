"""Small table files that this process has read or written. A round reads each of them many times."""

from __future__ import annotations

import re
import threading
from collections import OrderedDict

LARGEST = 1 << 20
MOST_BYTES = 32 << 20
# These have their attempt's id in their names, so no other content ever gets that name.
_NAMED_ONCE = re.compile(r"(?:host|webpage|link|segments/\d+/(?:hosts|lists|parsed))/[^/]+\.parquet")


class SmallFiles:
    def __init__(self) -> None:
        self._files = OrderedDict[tuple[str, str], bytes]()
        self._bytes = 0
        self._lock = threading.Lock()

    def get(self, location: str, path: str) -> bytes | None:
        return self._files.get((location, path))

    def put(self, location: str, path: str, data: bytes) -> None:
        if 0 < len(data) <= LARGEST and _NAMED_ONCE.fullmatch(path):
            with self._lock:
                self._bytes += len(data) - len(self._files.get((location, path), b""))
                self._files[location, path] = data
                while self._bytes > MOST_BYTES:
                    self._bytes -= len(self._files.popitem(last=False)[1])
