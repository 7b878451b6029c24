"""Writes to Solr. The fields' suffixes give their types in Solr's `_default` schema."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence

from crawltune.deliver.index.server import Entries, Server, document_id, plain_fields
from crawltune.model.document import StoredPage
from crawltune.model.values import Json

_SUFFIXES = {"title": "t", "text": "t", "anchors": "txt", "fetch_time": "dt", "boost": "f"}


def _entry(page: StoredPage) -> Json:
    fields = plain_fields(page)
    entry: Json = {"id": document_id(page.url)}
    for group in ("metadata", "fields"):
        for name, value in fields.pop(group, {}).items():
            values = [each for each in (value if isinstance(value, list) else [value]) if each is not None]
            texts = [each if isinstance(each, str) else json.dumps(each) for each in values]
            entry[re.sub(r"\W", "_", f"{group}_{name}_txt")] = texts
    return entry | {f"{name}_{_SUFFIXES.get(name, 's')}": value for name, value in fields.items()}


class SolrWriter:
    def __init__(self, server: Server) -> None:
        self._server = server
        self.name = server.url

    def open(self, checkpoint: str) -> bool:
        return not self._server.call("GET", "/select?q=*:*&rows=0&wt=json")[1]["response"]["numFound"]

    def write(self, pages: Sequence[StoredPage]) -> dict[str, str]:
        entries: Entries = {page.url: _entry(page) for page in pages}
        return self._server.send_all(entries, lambda batch: self._update(list(batch.values())))

    def delete(self, urls: Sequence[str]) -> None:
        self._server.send_all(dict.fromkeys(urls), lambda batch: self._update({"delete": [*map(document_id, batch)]}))

    def _update(self, body: object) -> None:
        self._server.post("/update?wt=json", body)

    def commit(self, checkpoint: str) -> None:
        self._server.call("POST", "/update?wt=json", {"commit": {}})
