"""Writes to OpenSearch or Elasticsearch, through the bulk API that they share."""

from __future__ import annotations

from collections.abc import Sequence
from http import HTTPStatus

from crawltune.deliver.index import mapping
from crawltune.deliver.index.server import PASSING, Entries, Server, document_id, plain_fields, to_json
from crawltune.model.document import StoredPage
from crawltune.model.values import Json


def _lines(url: str, source: Json | None) -> bytes:
    address = {"_id": document_id(url)}
    parts = [{"index": address}, source] if source else [{"delete": address}]
    return b"".join(to_json(part) + b"\n" for part in parts)


class BulkWriter:
    def __init__(self, server: Server) -> None:
        self._server = server
        self.name = server.url
        self.set_aside = server.set_aside

    def open(self, checkpoint: str) -> bool:
        status, answer = self._server.call("GET", "/_count", allow=(404,))
        if status == 404:
            self._server.call("PUT", "", {"mappings": mapping.MAPPINGS})
            return True
        self._upgrade()
        return not answer["count"]

    def _upgrade(self) -> None:
        """An account that may only write documents does without, and more values are set aside."""
        _, answer = self._server.call("GET", "/_mapping", allow=(403,))
        indexes = [each["mappings"] for each in answer.values() if isinstance(each, dict) and "mappings" in each]
        if len(indexes) == 1 and (upgrade := mapping.upgrade_of(indexes[0])):
            self._server.call("PUT", "/_mapping", upgrade, allow=(400, 403))

    def _errors(self, sources: Entries) -> dict[str, Json]:
        """Sends them, and returns why each that the server does not take was refused."""
        errors = {}
        for _ in self._server.attempts():
            answer = self._server.post("/_bulk", b"".join(_lines(*each) for each in sources.items()))
            if len(items := answer.get("items", ())) != len(sources):
                raise self._server.failure(f"gave {len(items)} results for {len(sources)} documents")
            results = {url: next(iter(item.values())) for url, item in zip(sources, items, strict=True)}
            for url, result in results.items():
                if "error" in result and result["status"] not in PASSING:
                    if result["status"] != HTTPStatus.BAD_REQUEST or not sources[url]:  # no fault of the document
                        raise self._server.failure(f"answers HTTP {result['status']}: {result['error']!a:.300}")
                    errors[url] = result["error"]
            if not (sources := {url: sources[url] for url, result in results.items() if result["status"] in PASSING}):
                return errors
        raise self._server.failure(f"stays too busy or too full for {len(sources):,} documents")

    def _send(self, sources: Entries) -> None:
        reasons: dict[str, object] = {}  # of each one's first refusal
        while sources:
            errors = self._errors(sources)
            for url in reasons.keys() & (sources.keys() - errors.keys()):
                self._server.note_set_aside(url, reasons[url])
            again: Entries = {}
            for url, error in errors.items():
                reasons.setdefault(url, error.get("reason"))
                if (source := sources[url]) and mapping.set_aside(source, error):
                    again[url] = source
                else:
                    self._server.refuse(url, reasons[url])
            sources = again

    def write(self, pages: Sequence[StoredPage]) -> dict[str, str]:
        return self._server.send_all({page.url: plain_fields(page) for page in pages}, self._send)

    def delete(self, urls: Sequence[str]) -> None:
        self._server.send_all(dict.fromkeys(urls), self._send)

    def commit(self, checkpoint: str) -> None:
        self._server.call("POST", "/_refresh")
