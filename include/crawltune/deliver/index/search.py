"""Searches the embedded index. A query is words, "phrases" and -excluded words; nothing typed is a syntax error."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

import tantivy
from tantivy import Occur, Query

from crawltune.deliver.index.embedded import analyzer, name_key, open_index
from crawltune.deliver.index.index_folder import META
from crawltune.errors import BadInputError

WEIGHTS = {"title": 4.0, "anchors": 2.0, "path": 2.0, "text": 1.0}
NAME_BONUS = 25.0  # for each word of a query that is a page's name
MAX_QUERY, MAX_HITS = 1000, 10_000
SNIPPET_CHARACTERS = 200
_PART = re.compile(r"""(-?)(?:["“”]([^"“”]*)["“”]?|([^\s"“”]+))""")


@dataclass
class Hit:
    url: str
    title: str
    score: float
    pieces: list[str]  # of the snippet: every second one is a match

    @property
    def snippet(self) -> str:
        return "".join(self.pieces)


@dataclass
class Results:
    total: int
    hits: list[Hit]


def _in_any_field(schema: tantivy.Schema, words: list[str]) -> Query:
    def in_field(name: str) -> Query:
        return Query.phrase_query(schema, name, [*words]) if words[1:] else Query.term_query(schema, name, words[0])

    return Query.boolean_query([(Occur.Should, Query.boost_query(in_field(name), by)) for name, by in WEIGHTS.items()])


def _query(schema: tantivy.Schema, text: str, host: str) -> Query:
    parts = [(sign, words) for sign, a, b in _PART.findall(text) if (words := analyzer().analyze(a or b))]
    clauses = [(Occur.MustNot if sign else Occur.Must, _in_any_field(schema, words)) for sign, words in parts]
    wanted = [word for sign, words in parts if not sign for word in words]
    if not wanted:
        raise BadInputError("The query holds no word to look for.")
    if len(parts) > 1:
        clauses.append((Occur.Should, _in_any_field(schema, wanted)))
    named = Query.term_query(schema, "names", name_key(text), "basic")
    clauses.append((Occur.Should, Query.const_score_query(named, NAME_BONUS * len(wanted))))
    if host:
        clauses.append((Occur.Must, Query.const_score_query(Query.term_query(schema, "host", host, "basic"), 0)))
    return Query.boolean_query(clauses)


def _pieces(snippet: tantivy.Snippet, text: str) -> list[str]:
    fragment = snippet.fragment().encode()
    cuts = [0]
    for each in snippet.highlighted():
        cuts += [max(each.start, cuts[-1]), max(each.end, cuts[-1])]
    pieces = [fragment[start:end].decode(errors="replace") for start, end in zip(cuts, [*cuts[1:], None], strict=True)]
    return pieces if fragment else [text[:SNIPPET_CHARACTERS]]


def has_index(path: Path) -> bool:
    return (path / META).exists()


def search(path: Path, text: str, *, host: str = "", page: int = 1, limit: int = 10) -> Results:
    if not has_index(path):
        raise BadInputError("This crawl has no embedded index yet. `crawltune index` makes it.")
    if len(text) > MAX_QUERY or page * limit > MAX_HITS:
        raise BadInputError(f"A query has at most {MAX_QUERY:,} characters, and shows its first {MAX_HITS:,} hits.")
    index = open_index(path)
    searcher = index.searcher()
    query = _query(index.schema, text.encode(errors="replace").decode(), host)
    found = searcher.search(query, limit, offset=(page - 1) * limit, weight_by_field="boost")
    snippets = tantivy.SnippetGenerator.create(searcher, query, index.schema, "text")
    snippets.set_max_num_chars(SNIPPET_CHARACTERS)
    hits = []
    for score, address in found.hits:
        document = searcher.doc(address)
        url, title, body = (document.get_first(name) or "" for name in ("url", "title", "text"))
        hits.append(Hit(url, title, score, _pieces(snippets.snippet_from_doc(document), body)))
    return Results(found.count, hits)  # type: ignore[attr-defined]
