"""The commands that write to a crawl: each stage alone, `prune` and `upgrade`."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

import click

from crawltune.cli.options import (
    add_days_option,
    finite_days,
    repeated_options,
    resume_option,
    revisit_option,
    say,
    top_n_option,
    with_batch,
    with_given,
    with_refetch,
)
from crawltune.config.resolver import FOR_CRAWLING, FOR_FETCHING, Asked, Config, Given, require_index_proxy, resolve
from crawltune.errors import BadInputError, CrawlError
from crawltune.model.run import STEP_BY_STEP
from crawltune.storage.catalog.folder import require
from crawltune.storage.catalog.manifest import FORMAT, Stage
from crawltune.storage.fs import Files

if TYPE_CHECKING:
    from crawltune.crawl import Crawl
    from crawltune.seeds.seedlist import SeedList


def _seed_list(source: str) -> SeedList:
    from crawltune.seeds.seedlist import SeedList

    return SeedList(source)


@contextmanager
def writing(config: Config[Files], seeds: SeedList | None = None, *, dry_run: bool = False) -> Iterator[Crawl]:
    from crawltune.engines.start import start_engine

    config.tell(say)
    files, settings = config.files, config.settings
    may_fork = click.get_current_context().obj is True and files.local_path("") is not None
    # The engine first: workers that are no forks load their libraries while this process loads its own.
    with closing(start_engine(config.options.engine, settings, may_fork=may_fork, fetches=config.fetches)) as started:
        from crawltune.cli.progress import showing_progress
        from crawltune.crawl import open_crawl
        from crawltune.support.batches import keep_pandas_out

        keep_pandas_out()
        with (
            showing_progress() as observer,
            open_crawl(
                files,
                settings,
                started,
                observer,
                seeds=seeds,
                fetches=config.fetches,
                tune=config.options.tune,
                dry_run=dry_run,
            ) as opened,
        ):
            yield opened


@contextmanager
def _stage(config: Config[Files], seeds: SeedList | None = None) -> Iterator[Crawl]:
    with writing(config, seeds) as opened:
        opened.remember(config)
        yield opened
        opened.store_profiles()
    is_due = (opened.manifest.next_due or math.inf) <= time.time()
    has_new_links = any(segment.stage == Stage.APPLIED for segment in opened.manifest.segments)
    then = opened.next_stage or ("generate" if is_due else "invertlinks" if has_new_links else "export")
    say(f"Next: crawltune {then} {repeated_options(config.files, config.settings, with_secrets=then != 'export')}")


@click.command()
@click.argument("seeds")
@with_given
def inject(seeds: str, files: Files, given: Given) -> None:
    """Add SEEDS to a crawl, or start one."""
    with _stage(resolve(files, given, FOR_FETCHING), seed_list := _seed_list(seeds)) as opened:
        opened.inject(seed_list)


@click.command()
@top_n_option
@revisit_option
@add_days_option
@with_refetch
@click.option(
    "--no-filter", "-noFilter", "no_filter", is_flag=True, help="Take stored URLs that the filter now rejects."
)
@click.option("--no-norm", "-noNorm", "no_norm", is_flag=True, help="Filter stored URLs without normalising them anew.")
@with_given
def generate(files: Files, given: Given, add_days: float, refetch: str | None, no_filter: bool, no_norm: bool) -> None:
    """Open a round with the best URLs that are due, and print its number: the BATCH of the next stages."""
    config = resolve(files, given, FOR_FETCHING)
    config.check(asked := Asked(add_days, refetch, name=STEP_BY_STEP))
    with _stage(config) as opened:
        from crawltune.stages.generate.rounds import Refiltering

        segment = opened.manifest.open_segment
        if segment is None:
            request = replace(config.request(asked, None), rounds=1, refetch=refetch, revalidates=False)
            opened.begin_run(request, resume=False)
            segment = opened.generate(Refiltering(not no_filter, not no_norm))
        click.echo(segment.round if segment else "Nothing is due.", err=not segment)


@click.command()
@with_batch
@resume_option
@click.option(
    "--num-tasks", "-numTasks", "tasks", type=click.IntRange(1, 100_000), metavar="N", help="Fetch in N tasks."
)
@with_given
def fetch(batch: int | None, tasks: int | None, files: Files, given: Given) -> None:
    """Fetch the open round, or the rest of it."""
    with _stage(resolve(files, given)) as opened:
        from crawltune.stages.finish import every_request_failed

        opened.fetch(batch, tasks)
        segment = opened.manifest.open_segment
    if segment and every_request_failed(segment.outcomes, opened.manifest):
        raise CrawlError("Every request of this round failed. After parse and updatedb, export shows why.")


@click.command()
@with_batch
@resume_option
@click.option("--force", "-force", is_flag=True, help="Parse BATCH again, or every round, with today's settings.")
@with_given
def parse(batch: int | None, force: bool, files: Files, given: Given) -> None:
    """Extract the open round's text and links."""
    with _stage(resolve(files, given, FOR_FETCHING)) as opened:
        (opened.parse_again if force else opened.parse)(batch)


@click.command()
@with_batch
@with_given
def updatedb(batch: int | None, files: Files, given: Given) -> None:
    """Apply the open round to the tables, which closes it, and any round that was parsed again."""
    with _stage(resolve(files, given, FOR_CRAWLING)) as opened:
        opened.updatedb(batch)


@click.command()
@with_given
def invertlinks(files: Files, given: Given) -> None:
    """Bring the table of inlinks up to date, and mark duplicates."""
    with _stage(resolve(files, given, FOR_CRAWLING)) as opened:
        opened.invertlinks()


@click.command()
@with_batch
@click.option("--reindex", "-reindex", is_flag=True, help="Send every page, not only what changed.")
@with_given
def index(batch: int | None, reindex: bool, files: Files, given: Given) -> None:
    """Send the index all that has changed since it was last written."""
    require_index_proxy(config := resolve(files, given, FOR_CRAWLING))
    with writing(config) as opened:
        if batch and (segment := opened.manifest.open_segment) in opened.batch(batch) and segment:
            raise BadInputError(
                f"Round {segment.round} is not ready for index: run `crawltune {opened.next_stage}` first."
            )
        opened.remember(config)
        opened.index(everything=reindex)


@click.command()
@click.option(
    "--older-than",
    "days",
    type=click.FloatRange(0),
    callback=finite_days,
    default=0,
    metavar="DAYS",
    help="Spare newer rounds.",
)
@click.option("--dry-run", is_flag=True, help="Only say how much would go.")
@with_given
def prune(days: float, dry_run: bool, files: Files, given: Given) -> None:
    """Delete responses and text that newer copies have replaced. Every page keeps its last good copy."""
    with writing(resolve(files, given, FOR_CRAWLING), dry_run=dry_run) as opened:
        from crawltune.maintenance.upkeep import prune_copies

        size = prune_copies(opened, time.time() - days * 86_400, dry_run=dry_run)
    click.echo(f"{'Would delete' if dry_run else 'Deleted'} {size / 1e6:,.2f} MB of WARC, with its text.", err=True)


@click.command()
@with_given
def upgrade(files: Files, given: Given) -> None:
    """Convert a crawl to the newest format, as any command that writes does. Earlier releases cannot open it."""
    old = require(files).format
    with writing(resolve(files, given, FOR_CRAWLING)):
        pass
    say(f"The crawl has format {FORMAT} already." if old == FORMAT else f"Converted from format {old} to {FORMAT}.")


COMMANDS = (inject, generate, fetch, parse, updatedb, invertlinks, index, prune, upgrade)
