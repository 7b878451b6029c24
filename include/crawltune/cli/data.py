"""The commands that get data out of a crawl. They take no lock."""

from __future__ import annotations

import json
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import click

from crawltune.cli.options import Command, host_name, json_option, moment, pattern, say, with_stored
from crawltune.config import Settings
from crawltune.config.table import ENGINES
from crawltune.errors import BadInputError, describe
from crawltune.model.page import Status
from crawltune.storage.catalog.folder import require, snapshot
from crawltune.storage.fs import Files
from crawltune.support.words import counted, printable

FORMATS = ("jsonl", "csv", "parquet")
EXPORT_FORMATS = (*FORMATS, "wacz")
_BINARY = {"parquet": "Parquet", "wacz": "WACZ"}


def _output_options(formats: tuple[str, ...]) -> Callable[[Command], Command]:
    def add(command: Command) -> Command:
        text = "The default is the output's suffix, or else jsonl."
        command = click.option("--format", "form", type=click.Choice(formats), help=text)(command)
        kind = click.Path(dir_okay=False, path_type=Path)
        return click.option("--output", "-o", type=kind, metavar="FILE", help="In place of standard output.")(command)

    return add


@contextmanager
def _opened(output: Path | None) -> Iterator[IO[bytes]]:
    """A file appears whole or not at all, so a failure never costs an earlier export."""
    if output is None:
        yield sys.stdout.buffer
        return
    is_stream = output.exists() and not output.is_file()
    draft = output if is_stream else output.resolve().with_name(f".{output.name}.part")
    try:
        file = draft.open("wb")
    except OSError as error:
        raise BadInputError(f"Cannot write {describe(error).replace(str(draft), str(output))}.") from None
    try:
        with file:
            yield file
        if not is_stream:
            draft.replace(output.resolve())
    finally:
        if not is_stream:
            draft.unlink(missing_ok=True)


def _format(form: str | None, output: Path | None, formats: tuple[str, ...]) -> str:
    suffix = output.suffix[1:].lower() if output else ""
    if not form and suffix not in ("", "json", "ndjson", *formats):
        raise BadInputError(f"Cannot tell the format of a .{suffix} file. Give --format: {', '.join(formats)}.")
    form = form or (suffix if suffix in formats else "jsonl")
    if form in _BINARY and not output and sys.stdout.isatty():
        raise BadInputError(f"{_BINARY[form]} is not for a terminal. Give --output FILE.")
    return form


def _write(tables: Any, schema: Any, form: str, output: Path | None) -> None:
    from crawltune.deliver.export.formats import write_tables
    from crawltune.support.batches import keep_pandas_out

    keep_pandas_out()
    with _opened(output) as file:
        write_tables(tables, schema, form, file)


@click.command()
@with_stored
@_output_options(EXPORT_FORMATS)
@click.option("--status", "statuses", multiple=True, type=click.Choice([each.value for each in Status]))
@click.option("--host", "hosts", multiple=True, metavar="HOST", help="Like --status, it may be repeated.")
@click.option("--match", "pattern", metavar="REGEX", callback=pattern, help="Only URLs that match.")
@click.option("--min-score", type=float, metavar="N")
@click.option("--changed-since", metavar="TIME", callback=moment, help="Only pages that are new, changed or gone.")
@click.option("--documents", is_flag=True, help="Only the pages that an index should hold, as Markdown.")
@click.option("--chunks", is_flag=True, help="Those pages in pieces of at most chunks.size characters.")
@click.option(
    "--fields", default="", metavar="A,B,...", help="Only these fields. Also: main_text, markdown, fields.NAME ..."
)
@click.option("--engine", type=click.Choice(ENGINES), default="local", help="What finds near_duplicate_of.")
def export(
    files: Files,
    settings: Settings,
    form: str | None,
    output: Path | None,
    hosts: list[str],
    fields: str,
    engine: str,
    **only: Any,
) -> None:
    """Write every known URL, with its text, as JSON Lines, CSV or Parquet; or the stored pages as WACZ."""
    from crawltune.deliver.export.own_fields import typed_schema
    from crawltune.deliver.export.pages import ExportQuery, tables
    from crawltune.parse.pipeline import check_content_settings
    from crawltune.support.batches import keep_pandas_out

    keep_pandas_out()
    check_content_settings(settings)
    query = ExportQuery(hosts=list(map(host_name, hosts)), fields=fields.replace(",", " ").split(), **only)
    if (form := _format(form, output, EXPORT_FORMATS)) == "wacz":
        from crawltune.deliver.export.wacz import write_wacz

        if query.documents:
            raise BadInputError("--documents and --chunks are not for WACZ, which holds all that a replay needs.")
        with _opened(output) as file:
            is_file = output is not None and (output.is_file() or not output.exists())
            write_wacz(snapshot(files), query, file, output.resolve().parent if output and is_file else None)
    else:
        crawl = snapshot(files)
        schema = typed_schema(crawl, query.schema) if form == "parquet" else query.schema
        _write(tables(crawl, query, settings, engine), schema, form, output)


@click.command()
@with_stored
@_output_options(FORMATS)
def links(files: Files, settings: Settings, form: str | None, output: Path | None) -> None:
    """Write the link graph: each link's target (url), source and anchor."""
    table = snapshot(files).links
    _write(table.scan(), table.schema, _format(form, output, FORMATS), output)


@click.command()
@click.argument("url")
@with_stored
@click.option("--keep", metavar="SELECTORS", help="Try these as content.keep. Nothing is requested or stored.")
@click.option("--drop", metavar="SELECTORS", help="Try these as content.drop.")
@click.option("--markdown", "as_markdown", is_flag=True, help="Print only its Markdown, and how that was chosen.")
def show(url: str, files: Files, settings: Settings, keep: str | None, drop: str | None, as_markdown: bool) -> None:
    """Print one URL's whole record as JSON, with its content, headers, inlinks and outlinks."""
    from crawltune.deliver.export.formats import json_line
    from crawltune.deliver.export.record import full_record
    from crawltune.report.selectors import choice_in_words

    record = full_record(snapshot(files), url, settings, keep=keep, drop=drop)
    if not as_markdown:
        return click.echo(json_line(record, indent=2), nl=False)
    click.echo("\n".join(printable(line.expandtabs(4)) for line in (record["markdown"] or "").split("\n")))
    for line in choice_in_words(record["extraction"]):
        say(printable(line))
    return None


@click.command()
@click.argument("query", nargs=-1, required=True)
@with_stored
@click.option("--host", metavar="HOST", help="Only pages of this host.")
@click.option("--page", type=click.IntRange(min=1), default=1, metavar="N", help="Show the N-th page of hits.")
@click.option("--limit", type=click.IntRange(min=1), default=10, metavar="N", help="Hits on a page.")
@json_option
def search(
    query: tuple[str, ...], files: Files, settings: Settings, host: str | None, page: int, limit: int, as_json: bool
) -> None:
    """Search the embedded index for all the words of QUERY. It may hold "phrases" and -excluded words."""
    from crawltune.deliver.index import search as searching
    from crawltune.deliver.index.embedded import index_path

    path = index_path(files, require(files).id, settings)
    found = searching.search(path, " ".join(query), host=host_name(host) if host else "", page=page, limit=limit)
    for number, hit in enumerate(found.hits, (page - 1) * limit + 1):
        if as_json:
            click.echo(json.dumps({"url": hit.url, "title": hit.title, "snippet": hit.snippet, "score": hit.score}))
        else:
            snippet = "".join(click.style(printable(piece), bold=bool(n % 2)) for n, piece in enumerate(hit.pieces))
            click.echo(f"{number}. {printable(hit.title) or hit.url}\n   {hit.url}\n   {snippet}\n")
    more = f" --page {page + 1} shows more." if found.total > page * limit else ""
    click.echo(f"{counted(found.total, 'hit')}.{more}", err=True)


@click.command()
@with_stored
@click.option("--run", type=click.IntRange(min=1), metavar="N", help="That run's, and not the last one's.")
@click.option("--since", metavar="TIME", callback=moment, help="Those of all runs from that time on.")
@click.option("--fields-only", is_flag=True, help="Only changes of your own fields, without diffs.")
@click.option("--documents", is_flag=True, help="Leave out noindex pages and duplicates.")
@json_option
def changes(files: Files, settings: Settings, as_json: bool, **only: Any) -> None:
    """Show the pages that a run found new, changed or gone, with a diff and the fields' old and new values."""
    from crawltune.deliver.changes import ChangeQuery, change_records
    from crawltune.deliver.export.formats import json_line
    from crawltune.report.changes import change_text
    from crawltune.report.summary import changes_in_words, site_changes_in_words

    crawl, query = snapshot(files), ChangeQuery(**only)
    counts = Counter[str]()
    for change in change_records(crawl, settings, query):
        counts[change["change"]] += 1
        click.echo(json_line(change) if as_json else change_text(change), nl=not as_json)
    first, last = (runs := query.runs(crawl))[0], runs[-1]
    for line in [] if query.fields_only else site_changes_in_words(crawl.templates.notices(first, last)):
        say(printable(line))
    if query.fields_only and not counts and not settings.selectors:
        say("This crawl has no fields.NAME settings.")
    say(f"{f'Run {last}' if first == last else f'Runs {first} to {last}'}: {changes_in_words(counts)}.")


COMMANDS = (export, changes, links, show, search)
