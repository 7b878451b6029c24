"""The embedded index, in Tantivy."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from urllib.parse import unquote

import tantivy

from crawltune.errors import CrawlError
from crawltune.indexing.documents import IndexDocument
from crawltune.settings import Settings
from crawltune.settings.stored import state_folder
from crawltune.storage.files import Files

WORDS = "words"
# These scripts put no spaces between words. Each character is a token, and a search for a word is one for a phrase.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}ー"
_TOKEN = rf"[{_UNSPACED}]|[\p{{L}}\p{{N}}\p{{M}}--[{_UNSPACED}]]+"
_KEPT = ("url", "host", "language", "content_type", "digest", "metadata", "fields")
_HEAP_BYTES = 200_000_000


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


def open_index(path: Path, *, create: bool = False) -> tantivy.Index:
    try:
        index = tantivy.Index(_schema(), str(path)) if create else tantivy.Index.open(str(path))
    except (ValueError, OSError) as error:
        raise CrawlError(
            f"Cannot open the index {path}: {error}. Delete it, and `crawltune index` makes it anew."
        ) from None
    index.register_tokenizer(WORDS, analyzer())
    return index


def _entry(document: IndexDocument) -> tantivy.Document:
    entry = tantivy.Document()
    anchors = document.anchors or []
    path = re.sub(r"\.\w{2,5}$", "", unquote(document.url.split("/", 3)[3]))
    texts = [*((name, getattr(document, name)) for name in (*_KEPT, "title", "text")), ("path", path)]
    # What the page is called: a query that is just that, and no more, wants this page.
    names = {name_key(each) for each in (document.title or "", path.rstrip("/").rpartition("/")[2], *anchors[:3])}
    for name, text in (*texts, *(("anchors", each) for each in anchors), *(("names", each) for each in names)):
        if text:
            entry.add_text(name, text)
    entry.add_float("fetch_time", document.fetch_time)
    entry.add_float("boost", document.boost)
    return entry


class TantivyWriter:
    def __init__(self, path: Path, *, is_default: bool) -> None:
        self._path = path
        self.target = "the embedded index" + ("" if is_default else f" in {path}")

    def open(self) -> bool:
        self._path.mkdir(parents=True, exist_ok=True)
        return not open_index(self._path, create=True).searcher().num_docs

    def clear(self) -> None:
        """A deleted document stays in the index's files until they are merged, which may be never."""
        writer = open_index(self._path, create=True).writer(_HEAP_BYTES, 1)
        writer.delete_all_documents()
        writer.commit()
        writer.garbage_collect_files()
        writer.wait_merging_threads()

    def write(self, documents: Iterable[IndexDocument]) -> None:
        try:
            writer = open_index(self._path).writer(_HEAP_BYTES, 2)
            for document in documents:
                writer.delete_documents_by_term("url", document.url)
                if document.digest:
                    writer.add_document(_entry(document))
            writer.commit()
            writer.wait_merging_threads()
        except ValueError as error:
            raise CrawlError(f"Cannot write the index {self._path}: {error}") from None
