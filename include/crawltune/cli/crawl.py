"""The `crawl` command: a whole run, from seeds or as the last one was asked for."""

from __future__ import annotations

import click

from crawltune.cli.options import (
    add_days_option,
    repeated_options,
    revisit_option,
    say,
    top_n_option,
    with_given,
    with_refetch,
)
from crawltune.cli.stages import writing
from crawltune.config.resolver import Asked, Given, resolve
from crawltune.config.table import RENDER_MODES, SCOPES
from crawltune.deliver.notices.ending import with_notice
from crawltune.model.run import RunResult
from crawltune.storage.fs import Files
from crawltune.storage.history.run_log import RunLog

_COUNT = click.IntRange(1, 10**9)


@click.command()
@click.argument("seeds", required=False)
@click.option("--scope", type=click.Choice(SCOPES), help="Keep to the seeds' hosts (the default), domains or folders.")
@click.option("--include", multiple=True, metavar="GLOB", help="Follow only links that match, such as '/docs/*'.")
@click.option("--exclude", multiple=True, metavar="GLOB", help="Leave out URLs that match. Both may be repeated.")
@click.option("--max-pages", type=click.IntRange(min=0), metavar="N", help="Hold at most N pages; 0 is no limit.")
@click.option("--render", type=click.Choice(RENDER_MODES), help="Use a browser for no page (the default), some or all.")
@click.option(
    "--assets/--no-assets", default=None, help="Also fetch the images, styles, scripts and fonts for a replay."
)
@click.option(
    "--check-links/--no-check-links", default=None, help="Also check the links and files that it would not fetch."
)
@click.option("--depth", type=_COUNT, metavar="N", help="Fetch no page that is more than N - 1 links from a seed.")
@click.option("--rounds", type=_COUNT, metavar="N", help="Stop after N rounds. The next run goes on from there.")
@top_n_option
@revisit_option
@add_days_option
@with_refetch
@click.option("--index/--no-index", default=None, help="Bring the index up to date at the end.")
@with_given
def crawl(seeds: str | None, files: Files, given: Given, add_days: float, refetch: str | None) -> None:
    """Inject SEEDS, then fetch what is due, in rounds.

    SEEDS is a file with a URL on each line, a CSV file, a folder of such files, or one URL. A crawl keeps its seeds,
    settings and options. What you give here replaces the stored value, and --unset returns one to its default.
    """
    from crawltune.seeds.seedlist import SeedList
    from crawltune.seeds.stored import StoredSeeds

    config = resolve(files, given)
    config.check(asked := Asked(add_days, refetch))

    def run(log: RunLog) -> RunResult:
        seed_list = StoredSeeds(files, config.stored) if seeds is None else SeedList(seeds)
        with writing(config, seed_list) as opened:
            return opened.run_to_end(config, seed_list, asked, log)

    result = with_notice(files, config.settings, say, run)
    where = repeated_options(files, config.settings)
    is_embedded = not (config.settings.index.url or config.settings.index.destination)
    other = "search WORDS" if config.options.index and is_embedded else "frontier"
    other = "changes" if result.number > 1 and result.changes else other
    other = "failures" if result.links and result.links.broken else other
    say(f"Next: crawltune export {where} > pages.jsonl\n  or: crawltune {other} {where}")
