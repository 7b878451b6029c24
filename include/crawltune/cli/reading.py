"""The commands that read a crawl. They take no lock, and work while it is being written."""

from __future__ import annotations

import json
import sys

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

    state = report.status(files, require(files))
    click.echo(json.dumps(state) if as_json else report.status_text(state))


@click.command()
@with_crawl
@json_option
def profiles(files: Files, settings: Settings, as_json: bool) -> None:
    """List each job that has run, with its time, records and conf."""
    from crawltune.tuning.history import all_profiles

    found = all_profiles(files, require(files).id, settings)
    if not as_json:
        click.echo(
            f"{'round':>5}  {'job':<10}{'seconds':>9}{'tasks':>7}{'records in':>13}{'records out':>13}{'MB out':>9}"
        )
    for each in found:
        count = each["counters"].get
        click.echo(
            json.dumps(each)
            if as_json
            else f"{each['round']:>5}  {each['job']:<10}{each['seconds']:>9.2f}{len(each['tasks']):>7}"
            f"{count('input_records', 0):>13,}{count('output_records', 0):>13,}{count('output_bytes', 0) / 1e6:>9.2f}"
        )


COMMANDS = (export, status, profiles)
