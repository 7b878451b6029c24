"""Checks what a crawl is given, and takes it for writing."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

from crawltune import plugins
from crawltune.config import Settings
from crawltune.crawl.runs import Crawl
from crawltune.deliver.index.destinations import check_index_settings
from crawltune.deliver.sync.target import target_of
from crawltune.engines.context import Context, Observer
from crawltune.engines.contract import Engine
from crawltune.errors import CrawlError
from crawltune.fetch.auth.access import Access
from crawltune.fetch.browser.installed import find_browser
from crawltune.maintenance import rewind
from crawltune.model.values import Conf
from crawltune.parse.pipeline import check_content_settings
from crawltune.seeds.seedlist import SeedList
from crawltune.storage.catalog import folder
from crawltune.storage.catalog.lease import Lease
from crawltune.storage.catalog.removals import read_removal
from crawltune.storage.fs import Files
from crawltune.support.certificates import check_bundles
from crawltune.tuning.history import History, kept_profiles
from crawltune.tuning.tuner import Tuner
from crawltune.urls.rules import UrlRules


@contextmanager
def open_crawl(
    files: Files,
    settings: Settings,
    engine: Engine,
    observer: Observer,
    *,
    seeds: SeedList | None = None,
    tune: str = "continuous",
    holder: str = "",
    keep_lease: bool = False,
    fetches: bool = True,
    job_conf: dict[str, Conf] | None = None,
    dry_run: bool = False,
) -> Iterator[Crawl]:
    """Check all input, then take the crawl for writing. Only with `seeds` may it be a new one.

    With a `holder`, the lease outlives this block until that holder's run is finished, or with `keep_lease` even
    then. A `job_conf` takes the place of what the tuner has stored.
    """
    rules = check_input(files, settings, engine, fetches=fetches)
    if seeds is None:
        folder.require(files)
    else:
        seeds.check(rules)
        folder.latest(files)

    lease = Lease(files, settings.storage.lease_period, holder)
    crawl = None
    with ExitStack() as stack:
        stack.callback(lambda: lease.close(keep=keep_lease or _is_unfinished(crawl, holder)))
        engine.stop_strays(files, observer)
        writer = folder.Writer(files, lease, settings)
        rules = replace(rules, removed=read_removal(files))
        kept = kept_profiles(settings, writer.manifest.keeps_all_profiles)
        history = History(files, writer.manifest.id, settings, observer.say, kept)
        stack.callback(_post_profiles, history)
        tuner = Tuner(tune, history, engine, settings, observer.say)
        if job_conf is None:
            tuner.resume(writer.manifest.last_round)
        else:
            tuner.chosen = job_conf
        crawl = Crawl(Context(writer, engine, settings, rules, observer, tuner), tuner)
        rewind.rewind(crawl.context)
        if not dry_run:
            writer.migrate()
        yield crawl


def check_input(files: Files, settings: Settings, engine: Engine, *, fetches: bool = True) -> UrlRules:
    """All but the seeds. Returns the rules for those."""
    engine.check(files)
    check_index_settings(settings)
    check_bundles()
    if settings.selectors or settings.parsing.links:
        from crawltune.parse.extract.fields import check_selectors

        check_selectors(settings.selectors, settings.parsing.links)
    check_content_settings(settings)
    if fetches and settings.sync.url:
        from crawltune.deliver.sync.writer import check_target

        check_target(target_of(settings))
    if fetches and engine.name == "local":  # on a cluster these may exist only on the workers
        Access(settings.access.auth_file)
        if settings.rendering.is_on:
            find_browser(settings)
    plugins.check(settings, in_tasks=engine.name == "local", in_driver=True)
    return UrlRules.from_settings(settings)


def _post_profiles(history: History) -> None:
    with suppress(OSError, CrawlError):  # the same fault has ended the command
        history.post_all()


def _is_unfinished(crawl: Crawl | None, holder: str) -> bool:
    run = crawl.manifest.run if crawl else None
    return bool(holder and run and run.name == holder and not run.finished)
