"""Writes to Solr. The fields' suffixes give their types in Solr's `_default` schema."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable

from crawltune.deliver.index.documents import IndexDocument, Written, document_id
from crawltune.deliver.index.server import Server, plain_fields
from crawltune.model.values import Json

_SUFFIXES = {"title": "t", "text": "t", "anchors": "txt", "fetch_time": "dt", "boost": "f"}


def _entry(document: IndexDocument) -> Json:
    fields = plain_fields(document)
    entry: Json = {"id": document_id(document.url)}
    for group in ("metadata", "fields"):
        for name, value in fields.pop(group, {}).items():
            values = [each for each in (value if isinstance(value, list) else [value]) if each is not None]
            texts = [each if isinstance(each, str) else json.dumps(each) for each in values]
            entry[re.sub(r"\W", "_", f"{group}_{name}_txt")] = texts
    return entry | {f"{name}_{_SUFFIXES.get(name, 's')}": value for name, value in fields.items()}


class SolrWriter:
    def __init__(self, server: Server) -> None:
        self._server = server
        self.target = server.url

    def open(self, mark: str) -> bool:
        return not self._server.call("GET", "/select?q=*:*&rows=0&wt=json")[1]["response"]["numFound"]

    def _send(self, batch: list[IndexDocument]) -> None:
        if gone := [document_id(each.url) for each in batch if not each.digest]:
            self._server.post("/update?wt=json", {"delete": gone})
        if live := [_entry(each) for each in batch if each.digest]:
            self._server.post("/update?wt=json", live)

    def write(self, documents: Iterable[IndexDocument], mark: str) -> Written:
        written = self._server.send_all(documents, self._send)
        self._server.call("POST", "/update?wt=json", {"commit": {}})
        return written
