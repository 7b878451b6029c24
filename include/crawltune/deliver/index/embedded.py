"""The embedded index, in Tantivy."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from urllib.parse import unquote

import tantivy

from crawltune.config import Settings
from crawltune.config.trust import state_folder
from crawltune.deliver.index.index_folder import explaining, share, stand_in
from crawltune.model.document import StoredPage
from crawltune.storage.fs import Files

WORDS = "words"
# These scripts put no spaces between words. Each character is a token, and a search for a word is one for a phrase.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}ー"
_TOKEN = rf"[{_UNSPACED}]|[\p{{L}}\p{{N}}\p{{M}}--[{_UNSPACED}]]+"
_KEPT = ("url", "host", "language", "content_type", "digest", "metadata", "fields")
_HEAP_BYTES = 200_000_000
_CHECKPOINT = "crawltune.mark"


def index_path(files: Files, crawl_id: str, settings: Settings) -> Path:
    """Tantivy needs a disk, so a crawl on HDFS uses the user's state folder."""
    state = state_folder() / f"index-{crawl_id}"
    return Path(settings.index.path or files.local_path("index") or state)


@cache
def analyzer() -> tantivy.TextAnalyzer:
    builder = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.regex(_TOKEN))
    filters = tantivy.Filter
    for each in (filters.remove_long(200), filters.lowercase(), filters.ascii_fold(), filters.stemmer("english")):
        builder = builder.filter(each)
    return builder.build()


def name_key(text: str) -> str:
    """Equal for texts that have the same words."""
    return " ".join(analyzer().analyze(text))


def _schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    for name in (*_KEPT, "names"):
        builder.add_text_field(name, stored=name != "names", tokenizer_name="raw", index_option="basic")
    for name in ("title", "text", "anchors", "path"):
        builder.add_text_field(name, stored=name in ("title", "text"), tokenizer_name=WORDS)
    builder.add_float_field("fetch_time", stored=True)
    builder.add_float_field("boost", stored=True, fast=True)
    return builder.build()


def _open(path: Path, *, create: bool = False) -> tantivy.Index:
    index = tantivy.Index(_schema(), str(path)) if create else tantivy.Index.open(str(path))
    index.register_tokenizer(WORDS, analyzer())
    return index


def _open_read_only(path: Path) -> tantivy.Index:
    with stand_in(path) as folder:
        return _open(folder)  # which maps every file, so the links may go


def open_index(path: Path) -> tantivy.Index:
    """For searching, which needs no right to write."""
    # Without the lock, a writer may delete a merged file while the index is being opened. So that is tried twice.
    for way in (_open, _open_read_only):
        with suppress(ValueError, OSError):
            return way(path)
    with explaining(path, is_writing=False):
        return _open_read_only(path)


def _entry(page: StoredPage) -> tantivy.Document:
    entry = tantivy.Document()
    content, anchors = page.content, page.anchors
    path = re.sub(r"\.\w{2,5}$", "", unquote(page.url.split("/", 3)[3]))
    texts = [(name, getattr(page, name)) for name in ("url", "host", "content_type", "digest")]
    texts += [("title", content.title), ("text", content.main_text), ("language", content.language), ("path", path)]
    texts += [
        (name, json.dumps(each)) for name, each in (("metadata", page.metadata), ("fields", content.fields)) if each
    ]
    # What the page is called: a query that is just that, and no more, wants this page.
    names = {name_key(each) for each in (content.title or "", path.rstrip("/").rpartition("/")[2], *anchors[:3])}
    for name, text in (*texts, *(("anchors", each) for each in anchors), *(("names", each) for each in names)):
        if text:
            entry.add_text(name, text)
    entry.add_float("fetch_time", page.fetch_time.timestamp())
    entry.add_float("boost", page.boost)
    return entry


class TantivyWriter:
    """With `is_per_machine`, another machine may have sent the last changes to an index of its own."""

    def __init__(self, path: Path, *, is_default: bool, is_per_machine: bool) -> None:
        self._path = path
        self._is_per_machine = is_per_machine
        self._is_behind = False
        self._writer: tantivy.IndexWriter | None = None
        self.name = "the embedded index" + ("" if is_default else f" in {path}")

    @contextmanager
    def _writing(self) -> Iterator[tantivy.Index]:
        try:
            with explaining(self._path, is_writing=True):
                self._path.mkdir(parents=True, exist_ok=True)
                yield _open(self._path, create=True)
        finally:
            share(self._path)

    def open(self, checkpoint: str) -> bool:
        with self._writing() as index:
            with suppress(FileNotFoundError):
                self._is_behind = self._is_per_machine and (self._path / _CHECKPOINT).read_text() != checkpoint
            return self._is_behind or not index.searcher().num_docs

    def clear(self) -> None:
        """A deleted document stays in the index's files until they are merged, which may be never."""
        with self._writing() as index:
            writer = index.writer(_HEAP_BYTES, 1)
            writer.delete_all_documents()
            writer.commit()
            writer.garbage_collect_files()
            writer.wait_merging_threads()

    def _begun(self) -> tantivy.IndexWriter:
        if not self._writer:
            with self._writing() as index:
                self._writer = index.writer(_HEAP_BYTES, 2)
                if self._is_behind:
                    self._writer.delete_all_documents()
        return self._writer

    def write(self, pages: Sequence[StoredPage]) -> None:
        self.delete([page.url for page in pages])
        with explaining(self._path, is_writing=True):
            for page in pages:
                self._begun().add_document(_entry(page))

    def delete(self, urls: Sequence[str]) -> None:
        writer = self._begun()
        with explaining(self._path, is_writing=True):
            for url in urls:
                writer.delete_documents_by_term("url", url)

    def commit(self, checkpoint: str) -> None:
        writer, self._writer = self._begun(), None
        with explaining(self._path, is_writing=True):
            writer.commit()
            share(self._path)
            writer.wait_merging_threads()
            share(self._path)
            if self._is_per_machine:
                (self._path / _CHECKPOINT).write_text(checkpoint)
