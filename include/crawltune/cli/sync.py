"""The `sync` command."""

from __future__ import annotations

import time
from contextlib import ExitStack
from dataclasses import replace

import click

from crawltune.cli.options import say, with_given
from crawltune.cli.stages import writing
from crawltune.config.resolver import FOR_CRAWLING, Given, resolve
from crawltune.errors import BusyError
from crawltune.storage.fs import Files

PATIENCE = 60  # seconds, for another sync or a short crawl to end


@click.command()
@click.argument("url", required=False)
@click.option("--table", metavar="NAME", help="The table of pages. The default is sync.table, or crawl_pages.")
@click.option("--chunks/--no-chunks", default=None, help="Keep the pages' chunks too from now on, or delete them.")
@with_given
def sync(url: str | None, table: str | None, chunks: bool | None, files: Files, given: Given) -> None:
    """Make a table hold what `export --documents` gives, by writing only the rows that differ.

    URL is SQLAlchemy's, such as postgresql://me@localhost/rag or sqlite:///pages.db. The default is sync.url or
    CRAWLTUNE_SYNC_URL.
    """
    from crawltune.deliver.sync.target import target_of

    with ExitStack() as stack:
        for waited in range(PATIENCE + 1):
            config = resolve(files, given, FOR_CRAWLING)
            target = target_of(config.settings, url, table, chunks)
            try:
                opened = stack.enter_context(writing(replace(config, notes=[]) if waited else config))
                break
            except BusyError as busy:
                if waited == PATIENCE:
                    raise
                if not waited:
                    say(f"Waiting up to {PATIENCE} s. {busy}")
                time.sleep(1)
        opened.sync(target)
        opened.remember(config)
