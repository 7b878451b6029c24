"""Parse: map tasks over byte ranges of a round's WARC files, so that even one host's pages use every core."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import IO, Any

import ada_url
import pyarrow as pa
import pyarrow.compute as pc

from crawltune.engines.contract import MAPS, Job, Json, Task
from crawltune.fetch.robots import product_token
from crawltune.jobs.context import Context, rules_of, settings_of
from crawltune.parse.compression import decompress
from crawltune.parse.document import media_type, parse_document, robots_directives
from crawltune.policy.opic import cash_to_pass
from crawltune.policy.outcomes import Outcome
from crawltune.policy.transitions import is_unchanged
from crawltune.store import parquet, warc
from crawltune.store.hosts import marked_hosts
from crawltune.store.manifest import Segment, Stage, segment_folder
from crawltune.store.schemas import FETCHED, PARSED
from crawltune.urls.normalize import normalize
from crawltune.urls.outlinks import LinkResolver
from crawltune.urls.rules import UrlRules

GROUP_BYTES = 8 << 20  # of text and links, in one row group
MIN_SPLIT_BYTES = 64 << 10

Row = dict[str, Any]


def _scope(task: Task) -> frozenset[str] | None:
    if not settings_of(task)["db.ignore.external.links"]:
        return None
    return marked_hosts(task.files, task.params["hosts"], "in_scope")


@lru_cache(1)
def _resolver(rules: UrlRules, scope: frozenset[str] | None) -> LinkResolver:
    """A worker keeps what it has resolved from one round to the next."""
    return LinkResolver(rules, scope)


class _Parser:
    def __init__(self, task: Task) -> None:
        settings = settings_of(task)
        self._resolver = _resolver(rules_of(task), _scope(task))
        self._agent, self._limit = product_token(settings["http.agent.name"]), settings["http.content.limit"]
        self._most_links, self._anchor = settings["db.max.outlinks.per.page"], settings["linkdb.max.anchor.length"]

    def redirect(self, row: Row) -> Row:
        try:
            # A seed's own redirect, such as to www., takes the crawl's scope along.
            target = self._resolver.resolve(row["url"], row["location"], anywhere=row["seed"])
        except ValueError as reason:
            return {"redirect_to": row["location"][:4096], "error": f"redirect not followed: {reason}"}
        if target == row["url"]:
            return {"redirect_to": target, "error": "redirect not followed: it leads to itself"}
        return {"redirect_to": target, "outlinks": [target], "anchors": [""], "cash_passed": row["cash"]}

    def page(self, row: Row, head: bytes, sent: bytes, digest: str) -> Row:
        lines = list(warc.header_lines(head))
        headers = dict(lines)
        body, cut = decompress(sent, headers.get("content-encoding", ""), self._limit)
        content_type = headers.get("content-type", "")
        content = parse_document(body, content_type)
        directives = robots_directives(content, [value for name, value in lines if name == "x-robots-tag"], self._agent)
        base = row["url"]
        if content.base:
            with suppress(ValueError):
                base = normalize(ada_url.join_url(base, content.base))
        links = self._resolver.outlinks(
            row["url"], base, () if "nofollow" in directives else content.links, self._most_links
        )
        signature = digest if body == sent else warc.digest(body)
        return {
            "title": content.title,
            "text": content.text,
            "encoding": content.encoding,
            "language": content.language,
            "content_type": media_type(content_type, body),
            "noindex": "noindex" in directives,
            "truncated": row["truncated"] or cut,
            "signature": signature,
            "outlinks": list(links),
            "anchors": [" ".join(anchor.split())[: self._anchor] for anchor in links.values()],
            "cash_passed": cash_to_pass(row["cash"], len(links), is_unchanged(row["old_signature"], signature)),
        }

    def parse(self, row: Row, file: IO[bytes]) -> Row:
        row["cash_passed"] = 0.0
        if row["outcome"] == Outcome.REDIRECT:
            return row | self.redirect(row)
        if row["outcome"] != Outcome.SUCCESS:
            return row
        file.seek(row["warc_offset"])
        response = warc.split_response(file.read(row["warc_length"]))
        try:
            return row | self.page(row, *response)
        except Exception as error:  # whatever a page does to a parser, it costs only that page
            failure = {"error": f"cannot be parsed: {error!s:.200}".encode(errors="replace").decode()}
            # An earlier copy is better than this one, so it stays and the page is asked for again.
            return row | failure | ({"outcome": Outcome.RETRY.value} if row["refetch"] else {})


def _parsed(task: Task, splits: list[Json]) -> Iterator[pa.Table]:
    parser, rows, size = _Parser(task), [], 0
    for split in sorted(splits, key=lambda each: (each["path"], each["start"])):
        with task.files.open(split["path"]) as file:
            for index in parquet.read(task.files, split["index"], FETCHED):
                offset = pc.field("warc_offset")
                for row in index.filter(
                    (offset >= split["start"]) & (offset < split["start"] + split["bytes"])
                ).to_pylist():
                    row["warc_file"] = split["path"]
                    rows.append(parsed := parser.parse(row, file))
                    links = len(parsed.get("outlinks", ()))
                    size += 500 + len(parsed.get("text") or "") + 100 * links
                    task.counters["outlinks"] += links
                    task.advance(1)
                    if size >= GROUP_BYTES:
                        yield pa.Table.from_pylist(rows, PARSED)
                        rows, size = [], 0
    yield pa.Table.from_pylist(rows, PARSED)


def _parse(task: Task, splits: list[Json]) -> None:
    path = f"{segment_folder(task.params['round'])}/parsed/{task.attempt}.parquet"
    entry = parquet.write(task.files, path, PARSED, _parsed(task, splits))
    task.counters.update(input_records=entry["rows"], output_records=entry["rows"], output_bytes=entry["bytes"])
    task.outputs.append(entry | {"outlinks": task.counters["outlinks"]})


PARSE = Job("Parse", _parse)


def _splits(segment: Segment, tasks: int) -> Iterator[Json]:
    """A record belongs to the range in which it starts.

    Ranges are long, so that a task stays with few fetch lists' hosts, whose links it then resolves only once.
    """
    step = max(MIN_SPLIT_BYTES, sum(part["bytes"] for part in segment.fetched) // tasks + 1)
    for part in segment.fetched:
        for start in range(0, part["bytes"], step):
            yield {**part, "start": start, "bytes": min(step, part["bytes"] - start)}


def parse(context: Context, segment: Segment) -> None:
    splits = list(_splits(segment, context.conf(PARSE.name)[MAPS]))
    params = {"hosts": context.writer.manifest.paths("host")}
    # The input can be cut anywhere, so to the tuner it is as many pieces as it could be cut into.
    pieces = max(len(splits), sum(split["bytes"] for split in splits) // MIN_SPLIT_BYTES)
    workload: Json = {"records": segment.urls, "splits": pieces}
    outputs = context.submit(PARSE, segment.round, splits, params, progress=True, **workload).outputs
    with context.writer.commit() as draft:
        done = draft.segment(segment.round)
        done.stage, done.parsed = Stage.PARSED, [entry for entry in outputs if entry["rows"]]
    context.writer.sweep(f"{segment.folder}/parsed", [entry["path"] for entry in done.parsed])
