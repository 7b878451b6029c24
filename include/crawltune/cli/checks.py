"""The commands that explain rules and settings, and try a cluster."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import IO, TYPE_CHECKING

import click

from crawltune.cli.options import say, with_crawl
from crawltune.config import Settings
from crawltune.config.reference import reference
from crawltune.config.table import ENGINES
from crawltune.errors import BadInputError, CrawlError
from crawltune.storage.fs import Files

if TYPE_CHECKING:
    from crawltune.urls.rules import UrlRules


def _names_crawl() -> bool:
    given = click.get_current_context().params
    return given["directory"] is not None or given["crawl_id"] is not None


def _stored_rules(files: Files, given: Settings) -> tuple[UrlRules, set[str]]:
    """With the seeds, which some rules pass by."""
    from crawltune.config.resolver import for_reading
    from crawltune.config.stored import read_stored
    from crawltune.storage.catalog import folder
    from crawltune.storage.catalog.removals import read_removal
    from crawltune.urls.folders import folders_of
    from crawltune.urls.rules import UrlRules

    removed = read_removal(files)
    seeds = folder.snapshot(files).pages.seeds() | removed.seeds
    settings = for_reading(files, given)
    stored = read_stored(files)
    if stored and (function := stored.settings.get("urlfilter.function")) and not settings.scope.function:
        say(f"The crawl's own filter is not run here. To try it too, add -D urlfilter.function={function}")
    folders = folders_of(seeds) if settings.scope.reach == "path" else None
    return replace(UrlRules.from_settings(settings), removed=removed, folders=folders), seeds


@click.group()
def check() -> None:
    """Try a robots.txt, the URL rules or a cluster. No page is asked for."""


@check.command()
@with_crawl
@click.option(
    "--engine", type=click.Choice(ENGINES), help="The default is hadoop if the folder is on HDFS or HADOOP_HOME is set."
)
def cluster(files: Files, settings: Settings, engine: str | None) -> None:
    """Try all that a crawl in this folder will need: storage, commits, the queue, a tiny job and a worker's Python."""
    from crawltune.maintenance.cluster_check import check_cluster

    has_hadoop = "hdfs://" in files.location or os.environ.get("HADOOP_HOME")
    failed = []
    for step in check_cluster(files, settings, engine or ("hadoop" if has_hadoop else "local"), say):
        click.echo(f"{step.state:<11}{step.name:<9}{step.words}")
        failed += [step.name] * (step.state == "failed")
    if failed:
        raise CrawlError(f"A crawl would fail here: see {' and '.join(failed)} above.")


@check.command()
@click.argument("file", type=click.File("rb"))
@click.argument("url")
@click.option("--agent", metavar="NAME", default=Settings().politeness.agent_name, show_default=True)
def robots(file: IO[bytes], url: str, agent: str) -> None:
    """Say whether the robots.txt in FILE allows URL."""
    from crawltune.fetch.politeness.robots import MAX_BYTES, Robots, robots_text
    from crawltune.urls.normalize import RejectedError, normalize

    try:
        checked = normalize(f"http://host{url}" if url.startswith("/") or not url else url)
    except RejectedError as reason:
        raise BadInputError(f"Cannot check {url}: {reason}.") from None
    rules = Robots(robots_text(file.read(MAX_BYTES + 1)), agent)
    delay = f" (Crawl-delay {rules.delay:g} s)" if rules.delay else ""
    click.echo(f"{'allowed' if rules.allows(checked) else 'denied'} {url}{delay}")


@check.command()
@click.argument("urls", nargs=-1, required=True, metavar="URL...")
@with_crawl
def url(urls: tuple[str, ...], files: Files, settings: Settings) -> None:
    """Show how each URL would be stored, or which rule rejects it. With --dir, by that crawl's stored rules."""
    from crawltune.seeds.lines import shown
    from crawltune.urls.normalize import RejectedError
    from crawltune.urls.rules import UrlRules

    rules, seeds = _stored_rules(files, settings) if _names_crawl() else (UrlRules.from_settings(settings), set[str]())
    for raw in urls:
        notes: list[str] = []
        try:
            verdict = f"accepted {rules.admit(raw, notes.append, is_seed=raw in seeds)}"
        except RejectedError as reason:
            verdict = f"rejected {shown(raw)}"
            notes.append(str(reason))
        click.echo(verdict + (f"  ({'; '.join(notes)})" if notes else ""))


@click.command()
@with_crawl
def settings(files: Files, settings: Settings) -> None:
    """Print every setting, with its default and meaning. With --dir, print what that crawl has stored."""
    if not _names_crawl():
        return click.echo(reference(), nl=False)
    from crawltune.config.stored import no_seeds_stored, read_stored
    from crawltune.report.stored_config import stored_config_text

    if not (stored := read_stored(files)):
        raise no_seeds_stored(files)
    return click.echo(stored_config_text(files, stored))


COMMANDS = (check, settings)
