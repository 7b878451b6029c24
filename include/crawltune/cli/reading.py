"""The commands that say where a crawl stands. They take no lock, and work while it is being written."""

from __future__ import annotations

import json
import time
from collections import Counter
from collections.abc import Iterator

import click

from crawltune.cli.options import json_option, say, with_crawl, with_given, with_settings, with_stored
from crawltune.cli.stages import writing
from crawltune.config import Settings
from crawltune.config.resolver import FOR_FETCHING, Given, for_reading, resolve
from crawltune.errors import CrawlError
from crawltune.storage.catalog.folder import require, snapshot
from crawltune.storage.fs import Files, open_files
from crawltune.support.words import counted, iso_time


@click.command()
@with_crawl
@json_option
def status(files: Files, settings: Settings, as_json: bool) -> None:
    """Show how many URLs have each status, and where the crawl stands."""
    from crawltune.report import status as report

    crawl = snapshot(files)
    state = report.status(crawl)
    due = report.next_due(crawl.manifest.next_due, time.time())
    if due == report.DUE and crawl.manifest.run and crawl.manifest.run.finished and not as_json:
        from crawltune.stages.finish import run_result

        due = report.next_due(run_result(crawl).next_due, time.time())  # the manifest counts what is left out too
    click.echo(json.dumps(state) if as_json else f"{report.status_text(state)}\n{due}")


@click.command()
@with_stored
@json_option
@click.option("--hosts", type=click.IntRange(min=0), default=20, metavar="N", help="List N hosts; 0 lists all.")
def frontier(files: Files, settings: Settings, as_json: bool, hosts: int) -> None:
    """Explain what the crawl waits for, host by host, and when it should end."""
    from crawltune.report.diagnosis import diagnose, diagnosis_text
    from crawltune.report.frontier import read_frontier
    from crawltune.storage.catalog.lease import current_holder

    diagnosis = diagnose(read_frontier(snapshot(files), settings, time.time()), bool(current_holder(files)))
    click.echo(json.dumps(diagnosis) if as_json else diagnosis_text(diagnosis, hosts))


@click.command()
@with_crawl
@json_option
@click.option("--by-host", "-sort", "by_host", is_flag=True, help="Count each status by host.")
def stats(files: Files, settings: Settings, as_json: bool, by_host: bool) -> None:
    """Show statuses, scores, intervals and retries, as Nutch's readdb -stats does."""
    from crawltune.report.statistics import statistics, statistics_text

    found = statistics(snapshot(files), by_host=by_host)
    click.echo(json.dumps(found) if as_json else statistics_text(found))


@click.command()
@click.option("--repair", is_flag=True, help="Rebuild what can be rebuilt, and make the pages that lost a copy due.")
@with_given
def verify(files: Files, given: Given, repair: bool) -> None:
    """Read every file of the crawl, and name those that are damaged."""
    from crawltune.maintenance.upkeep import repair_files
    from crawltune.maintenance.verify import verify as check_files
    from crawltune.tuning.history import read_history

    manifest = require(files)
    found = check_files(snapshot(files))
    if repair and any(found.values()):
        click.echo("\n".join(f"{path}: {fault}" for path, fault in found.items() if fault))
        with writing(resolve(files, given, FOR_FETCHING)) as opened:
            repair_files(opened)
        manifest = require(files)
        found = check_files(snapshot(files))
    faults = {path: fault for path, fault in found.items() if fault}
    try:
        settings = for_reading(files, Settings(given.settings))
        if manifest.last_round and not read_history(files, manifest.id, settings, newest=1)[0]:
            click.echo("The metadata store holds no profile of this crawl. That loses only tuning history.", err=True)
    except CrawlError as error:
        faults["metadata"] = f"{error} No page depends on it."
    for path, fault in faults.items():
        click.echo(f"{path}: {fault}")
    if faults:
        raise CrawlError(
            f"{len(faults):,} of {len(found):,} files are damaged. Restore them from a copy of the folder, "
            "or run `crawltune verify --repair`."
        )
    click.echo(f"All {len(found):,} files of commit {manifest.version} are intact.")


@click.command()
@with_crawl
@json_option
@click.option("--exit-code", is_flag=True, help="End with 1 if a live page leads to a broken URL.")
def failures(files: Files, settings: Settings, as_json: bool, exit_code: bool) -> None:
    """List the URLs whose last attempt failed or was refused, under the pages that link to them."""
    from crawltune.deliver.export.formats import json_line
    from crawltune.report.failures import Failure, Failures, is_broken_link
    from crawltune.report.mending import mending_lines

    crawl = snapshot(files)
    counts = Counter[bool]()

    def counting() -> Iterator[Failure]:
        for failure in Failures(crawl).listed():
            counts[is_broken_link(failure)] += 1
            yield failure

    for line in map(json_line, counting()) if as_json else mending_lines(counting()):
        click.echo(line, nl=not as_json)
    count, broken = counts.total(), counts[True]
    links = f" Live pages lead to {counted(broken, 'broken URL')}." if broken else ""
    say(f"{counted(count, 'URL')} failed or {'was' if count == 1 else 'were'} refused.{links}")
    if crawl.manifest.run and not crawl.manifest.run.finished:
        say("The last run has not ended, so its links are not yet known.")
    if exit_code and broken:
        raise click.exceptions.Exit(1)


@click.command("list")
@click.option("--dir", "directory", metavar="DIR", help="The folder that holds the crawls, in place of storage.root.")
@with_settings
@json_option
def list_crawls(directory: str | None, settings: Settings, as_json: bool) -> None:
    """List the crawls below storage.root, the latest first."""
    from crawltune.report.crawls import crawls_in, crawls_text, overviews

    root = open_files(directory or settings.storage.root)
    if not (rows := [row for row, _ in overviews(crawls_in(root))]):
        return say(f"There is no crawl in {root.location} (storage.root). --dir names another folder.")
    lines = (json.dumps(row | {"time": iso_time(row["time"] or None)}) for row in rows)
    return click.echo("\n".join(lines) if as_json else crawls_text(rows))


COMMANDS = (list_crawls, status, frontier, failures, stats, verify)
