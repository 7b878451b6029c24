"""The commands that read a crawl. They take no lock, and work while it is being written."""

from __future__ import annotations

import json
import sys
import time

import click

from crawltune.cli.options import json_option, with_crawl
from crawltune.files import Files
from crawltune.settings import Settings
from crawltune.store.folder import require


@click.command()
@with_crawl
def export(files: Files, settings: Settings) -> None:
    """Print every known URL, with its text, as JSON Lines."""
    from crawltune.batches import keep_pandas_out
    from crawltune.report.export import records

    keep_pandas_out()
    for record in records(files, require(files)):
        line = json.dumps(record, ensure_ascii=False)
        for end in "\x85\u2028\u2029":  # valid in JSON, but many readers end a line there
            line = line.replace(end, f"\\u{ord(end):04x}")
        sys.stdout.buffer.write(line.encode() + b"\n")
    sys.stdout.buffer.flush()


@click.command()
@with_crawl
@json_option
def status(files: Files, settings: Settings, as_json: bool) -> None:
    """Show how many URLs have each status, and where the crawl stands."""
    from crawltune.report import status as report

    manifest = require(files)
    state = report.status(files, manifest)
    click.echo(
        json.dumps(state) if as_json else f"{report.status_text(state)}\n{report.next_due(manifest, time.time())}"
    )


COMMANDS = (export, status)
