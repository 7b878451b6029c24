"""The commands that show what the tuner measured, chose and expects."""

from __future__ import annotations

import json
from pathlib import Path

import click

from crawltune.cli.options import json_option, with_crawl, with_stored
from crawltune.config import Settings
from crawltune.config.resolver import for_reading
from crawltune.errors import BadInputError, describe
from crawltune.model.profile import Decision, Profile
from crawltune.storage.catalog.folder import require
from crawltune.storage.fs import Files
from crawltune.tuning.history import read_history

_HEADING = f"{'round':>5}  {'job':<10}{'seconds':>9}{'predicted':>11}{'tasks':>7}{'records in':>13}{'records out':>13}"
_FACTOR = click.FloatRange(min=0.001, max=1e9)


def _profile_line(each: Profile) -> str:
    count = each["counters"].get
    predicted = each["predicted_seconds"]
    beside = f"  and {ahead['records']:,} parsed beside it" if (ahead := each["details"].get("ahead")) else ""
    return (
        f"{each['round']:>5}  {each['job']:<10}{each['seconds']:>9.2f}{f'{predicted:.2f}' if predicted else '':>11}"
        f"{len(each['tasks']) or '':>7}{count('input_records', 0):>13,}{count('output_records', 0):>13,}{beside}"
    )


def _decision_lines(each: Decision) -> str:
    details = each["details"]
    if each["action"] == "review":
        return f"after round {each['round']}: {details['note']}"
    return "\n".join(
        f"after round {each['round']}: {each['job']} {each['action']}: "
        f"{name} {details['before'][name]} -> {details['after'][name]}. {reason}"
        for name, reason in details["reasons"].items()
    )


@click.command()
@with_stored
@json_option
@click.option("--decisions", is_flag=True, help="List the tuner's decisions instead.")
def profiles(files: Files, settings: Settings, as_json: bool, decisions: bool) -> None:
    """List each job that has run, with its time, records and conf."""
    jobs, decided = read_history(files, require(files).id, settings)
    if as_json:
        lines = [json.dumps(each) for each in (decided if decisions else jobs)]
    else:
        lines = list(map(_decision_lines, decided)) if decisions else [_HEADING, *map(_profile_line, jobs)]
    for line in lines:
        click.echo(line)


@click.command()
@with_stored
@click.option("--output", required=True, metavar="FILE.html", type=click.Path(dir_okay=False, path_type=Path))
def report(files: Files, settings: Settings, output: Path) -> None:
    """Write a page on the crawl: its pages, frontier and rounds, and what the tuner did."""
    from crawltune.report.web.pages import crawl_page
    from crawltune.report.web.view import CrawlView

    page = crawl_page(CrawlView(files), settings)
    try:
        output.write_text(page, encoding="utf-8")
    except OSError as error:
        raise BadInputError(f"Cannot write {describe(error)}.") from None
    click.echo(f"Wrote {output}.", err=True)


@click.command()
@with_crawl
@click.option("--scale", type=_FACTOR, default=1.0, metavar="N", help="N times the URLs, in the round and the table.")
@click.option("--hosts", type=_FACTOR, default=1.0, metavar="N", help="N times the hosts.")
@click.option("--nodes", type=click.IntRange(1, 10_000), metavar="N", help="On N nodes like the present ones.")
@json_option
def whatif(files: Files, settings: Settings, scale: float, hosts: float, nodes: int | None, as_json: bool) -> None:
    """Predict the last round's time at another size, or with -D settings."""
    from crawltune.report import whatif as answers

    manifest = require(files)
    found, _ = read_history(files, manifest.id, for_reading(files, settings))
    answer = answers.whatif(found, manifest.statuses.total(), settings.given, scale, hosts, nodes)
    click.echo(json.dumps(answer) if as_json else answers.whatif_text(answer))


COMMANDS = (profiles, report, whatif)
