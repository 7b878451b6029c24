"""The commands that write to a crawl: `crawl`, and each stage alone."""

from __future__ import annotations

import math
import shlex
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any

import click

from crawltune.cli.options import add_days_option, top_n_option, with_crawl, with_engine, with_refetch
from crawltune.errors import CrawlError
from crawltune.files import Files
from crawltune.settings import Settings
from crawltune.store.manifest import Stage

if TYPE_CHECKING:
    from crawltune.crawl import Crawl
    from crawltune.jobs.seedlist import SeedList

STEP_BY_STEP = "generate"  # the name of a run of one round, made with the stages' own commands


def _seed_list(source: str) -> SeedList:
    from crawltune.jobs.seedlist import SeedList

    return SeedList(source)


@contextmanager
def _writing(
    files: Files, settings: Settings, engine: str, tune: str, seeds: SeedList | None = None
) -> Iterator[Crawl]:
    from crawltune.jobs.engine import start_engine

    # The engine first: its workers load their libraries while this process loads its own.
    with closing(start_engine(engine, settings)) as started:
        from crawltune.batches import keep_pandas_out
        from crawltune.cli.progress import showing_progress
        from crawltune.crawl import open_crawl

        keep_pandas_out()
        with (
            showing_progress() as observer,
            open_crawl(files, settings, started, observer, seeds=seeds, tune=tune) as opened,
        ):
            yield opened


@contextmanager
def _stage(seeds: SeedList | None = None, **common: Any) -> Iterator[Crawl]:
    with _writing(seeds=seeds, **common) as opened:
        yield opened
        opened.store_profiles()
    is_due = (opened.manifest.next_due or math.inf) <= time.time()
    has_new_links = any(segment.stage == Stage.APPLIED for segment in opened.manifest.segments)
    then = opened.next_stage or ("generate" if is_due else "invertlinks" if has_new_links else "export")
    click.echo(f"Next: crawltune {then} --dir {shlex.quote(common['files'].location)}", err=True)


@click.command()
@click.argument("seeds")
@with_crawl
@click.option("--depth", type=click.IntRange(min=1), metavar="N", help="Stop after N rounds, not when nothing is due.")
@top_n_option
@add_days_option
@with_refetch
@with_engine
def crawl(seeds: str, depth: int | None, top_n: int, add_days: float, refetch: str | None, **common: Any) -> None:
    """Inject SEEDS, then fetch what is due, in rounds.

    SEEDS is a file with a URL on each line, a folder of such files, or one URL.
    """
    with _writing(seeds=(seed_list := _seed_list(seeds)), **common) as opened:
        from crawltune.crawl import Request
        from crawltune.report.summary import summarize

        opened.run_to_end(Request(depth, top_n, add_days, refetch=refetch), seed_list)
        summary = summarize(common["files"], opened.manifest)
    click.echo(summary.text, err=True)
    if summary.all_failed:
        raise CrawlError("Every request of this run failed.")
    where = f"--dir {shlex.quote(common['files'].location)}"
    click.echo(f"Next: crawltune export {where} > pages.jsonl\n  or: crawltune frontier {where}", err=True)


@click.command()
@click.argument("seeds")
@with_crawl
@with_engine
def inject(seeds: str, **common: Any) -> None:
    """Add SEEDS to a crawl, or start one."""
    with _stage(seed_list := _seed_list(seeds), **common) as opened:
        opened.inject(seed_list)


@click.command()
@with_crawl
@top_n_option
@add_days_option
@with_refetch
@with_engine
def generate(top_n: int, add_days: float, refetch: str | None, **common: Any) -> None:
    """Open a round with the best URLs that are due, and print its number."""
    with _stage(**common) as opened:
        from crawltune.crawl import Request

        segment = opened.manifest.open_segment
        if segment is None:
            opened.begin_run(Request(1, top_n, add_days, STEP_BY_STEP, refetch), resume=False)
            segment = opened.generate()
        click.echo(segment.round if segment else "Nothing is due.", err=not segment)


@click.command()
@with_crawl
@with_engine
def fetch(**common: Any) -> None:
    """Fetch the open round, or the rest of it."""
    with _stage(**common) as opened:
        from crawltune.report.summary import every_request_failed

        opened.fetch()
        segment = opened.manifest.open_segment
    if segment and every_request_failed(Counter(segment.outcomes), opened.manifest):
        raise CrawlError("Every request of this round failed. After parse and updatedb, export shows why.")


@click.command()
@with_crawl
@with_engine
def parse(**common: Any) -> None:
    """Extract the open round's text and links."""
    with _stage(**common) as opened:
        opened.parse()


@click.command()
@with_crawl
@with_engine
def updatedb(**common: Any) -> None:
    """Apply the open round to the tables, which closes it."""
    with _stage(**common) as opened:
        opened.updatedb()


@click.command()
@with_crawl
@with_engine
def invertlinks(**common: Any) -> None:
    """Bring the table of inlinks up to date."""
    with _stage(**common) as opened:
        opened.invertlinks()


COMMANDS = (crawl, inject, generate, fetch, parse, updatedb, invertlinks)
