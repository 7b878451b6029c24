"""The `crawl` command: a whole run, from seeds or as the last one was asked for."""

from __future__ import annotations

from typing import Any

import click
from click.core import ParameterSource
from msgspec.structs import replace

from crawltune.cli.options import (
    add_days_option,
    repeated_options,
    say,
    top_n_option,
    trust_option,
    with_crawl,
    with_engine,
    with_refetch,
)
from crawltune.cli.stages import writing
from crawltune.errors import CrawlError
from crawltune.model.run import Request
from crawltune.settings import Settings, load_settings
from crawltune.settings.table import RENDER_MODES, SCOPE_PARAMS, SCOPES
from crawltune.storage.files import Files
from crawltune.storage.folder import require
from crawltune.storage.recipe import Options, repeat


def _typed(values: dict[str, Any]) -> dict[str, Any]:
    """The options that the user gave."""
    source = click.get_current_context().get_parameter_source
    return {name: value for name, value in values.items() if source(name) != ParameterSource.DEFAULT}


@click.command()
@click.argument("seeds", required=False)
@with_crawl
@click.option("--scope", type=click.Choice(SCOPES), help="Keep to the seeds' hosts (the default), domains or folders.")
@click.option("--include", multiple=True, metavar="GLOB", help="Follow only links that match, such as '/docs/*'.")
@click.option("--exclude", multiple=True, metavar="GLOB", help="Leave out URLs that match. Both may be repeated.")
@click.option("--max-pages", type=click.IntRange(min=0), metavar="N", help="Hold at most N pages; 0 is no limit.")
@click.option("--render", type=click.Choice(RENDER_MODES), help="Use a browser for no page (the default), some or all.")
@click.option("--assets/--no-assets", help="Also fetch the images, styles, scripts and fonts that a replay needs.")
@click.option("--depth", type=click.IntRange(min=1), metavar="N", help="Stop after N rounds, not when nothing is due.")
@top_n_option
@add_days_option
@with_refetch
@click.option("--index/--no-index", help="Bring the index up to date at the end.")
@with_engine
@trust_option
def crawl(
    seeds: str | None,
    files: Files,
    settings: Settings,
    add_days: float,
    refetch: str | None,
    trust: bool,
    **others: Any,
) -> None:
    """Inject SEEDS, then fetch what is due, in rounds.

    SEEDS is a file with a URL on each line, a CSV file, a folder of such files, or one URL. Without SEEDS, the crawl
    is repeated with the seeds, settings and options of its last run, and those given here override them.
    """
    from crawltune.seeds.seedlist import SeedList
    from crawltune.seeds.stored import StoredSeeds

    typed = _typed(others)
    flags = {setting: typed.pop(name) for name, setting in SCOPE_PARAMS.items() if name in typed}
    settings = Settings(settings.given | load_settings(None, flags).given)
    if seeds is None:
        recipe, settings = repeat(files, settings, say, trust=trust)
        options = replace(recipe.options, **typed)
        seed_list: SeedList = StoredSeeds(files, recipe.seeds)
        last = require(files).run
        if last and not last.finished and not (last.interval or add_days or refetch is not None):
            add_days, refetch = last.add_days, last.refetch  # so that it is completed
    else:
        options = Options(**typed)
        seed_list = SeedList(seeds)
    with writing(files, settings, options.engine, options.tune, seed_list) as opened:
        request = Request(options.depth, options.top_n, add_days, refetch=refetch)
        result = opened.run_to_end(request, seed_list, index=options.index)
    if result.failure:
        raise CrawlError(result.failure)
    where = repeated_options(files, for_jobs=False)
    other = "search WORDS" if options.index and not settings.index.url else "frontier"
    other = "changes" if result.number > 1 and result.changes else other
    say(f"Next: crawltune export {where} > pages.jsonl\n  or: crawltune {other} {where}")
