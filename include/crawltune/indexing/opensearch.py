"""Writes to OpenSearch or Elasticsearch, through the bulk API that they share."""

from __future__ import annotations

import json
from collections.abc import Iterable

from crawltune.indexing.documents import IndexDocument, document_id
from crawltune.indexing.server import PASSING, Server, plain_fields

_TYPES = {
    "keyword": ("url", "host", "language", "content_type", "digest"),
    "text": ("title", "text", "anchors"),
    "date": ("fetch_time",),
    "float": ("boost",),
}
# Without date detection, a field whose first value looks like a date still takes other text.
_MAPPINGS = {
    "date_detection": False,
    "properties": {name: {"type": t} for t, names in _TYPES.items() for name in names},
}


def _lines(document: IndexDocument) -> str:
    address = {"_id": document_id(document.url)}
    parts = [{"index": address}, plain_fields(document)] if document.digest else [{"delete": address}]
    return "".join(f"{json.dumps(part, ensure_ascii=False)}\n" for part in parts)


class BulkWriter:
    def __init__(self, server: Server) -> None:
        self._server = server
        self.target = server.url

    def open(self) -> bool:
        status, answer = self._server.call("GET", "/_count", allow=404)
        if status == 404:
            self._server.call("PUT", "", {"mappings": _MAPPINGS})
        return status == 404 or not answer["count"]

    def _send(self, batch: list[IndexDocument]) -> None:
        for _ in self._server.tries():
            _, answer = self._server.call("POST", "/_bulk", "".join(map(_lines, batch)).encode(errors="replace"))
            if len(items := answer.get("items", ())) != len(batch):
                raise self._server.failure(f"gave {len(items)} results for {len(batch)} documents")
            results = [(document, next(iter(item.values()))) for document, item in zip(batch, items, strict=True)]
            for document, result in results:
                if "error" in result and result["status"] not in PASSING:
                    self._server.refuse(document, result["error"].get("reason"))
            if not (batch := [document for document, result in results if result["status"] in PASSING]):
                return
        raise self._server.failure(f"stays too busy or too full for {len(batch):,} documents")

    def write(self, documents: Iterable[IndexDocument]) -> None:
        self._server.send_all(documents, self._send)
        self._server.call("POST", "/_refresh")
        self._server.check_refusals()
