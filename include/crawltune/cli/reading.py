"""The commands that read a crawl. They take no lock, and work while it is being written."""

from __future__ import annotations

import json
import sys
import time

import click

from crawltune.cli.options import json_option, moment, with_crawl
from crawltune.files import Files
from crawltune.settings import Settings
from crawltune.store.folder import require


@click.command()
@with_crawl
@click.option("--changed-since", metavar="TIME", callback=moment, help="Only pages that are new, changed or gone.")
def export(files: Files, settings: Settings, changed_since: float | None) -> None:
    """Print every known URL, with its text, as JSON Lines."""
    from crawltune.batches import keep_pandas_out
    from crawltune.report.export import records

    keep_pandas_out()
    for record in records(files, require(files), changed_since):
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


@click.command()
@with_crawl
@json_option
@click.option("--hosts", type=click.IntRange(min=0), default=20, metavar="N", help="List N hosts; 0 lists all.")
def frontier(files: Files, settings: Settings, as_json: bool, hosts: int) -> None:
    """Explain what the crawl waits for, host by host, and when it should end."""
    from crawltune.report.diagnosis import diagnose, diagnosis_text
    from crawltune.report.frontier import read_frontier
    from crawltune.store.lease import current_holder

    diagnosis = diagnose(read_frontier(files, require(files), settings, time.time()), bool(current_holder(files)))
    click.echo(json.dumps(diagnosis) if as_json else diagnosis_text(diagnosis, hosts))


COMMANDS = (export, status, frontier)
