"""Fetch: one map task for each list, which writes WARC and its hosts' new state."""

from __future__ import annotations

import json
from functools import partial
from typing import TYPE_CHECKING

from crawltune import plugins
from crawltune.config.table import FETCH_THREADS
from crawltune.engines.context import Context, Side
from crawltune.engines.contract import IN_BROWSER, LOADING, Job
from crawltune.fetch.auth.seed_origins import seed_origins
from crawltune.fetch.auth.session_key import session_key
from crawltune.fetch.redirects import Redirects
from crawltune.model.fetching import Outcome
from crawltune.model.files import ListFile
from crawltune.model.profile import Workload
from crawltune.policy.chains import spare_places
from crawltune.stages.fetch.fetch_list import FetchList, FetchParams, FetchTask
from crawltune.storage.catalog.manifest import Segment, Stage
from crawltune.storage.fs.grants import SITES, grant_for
from crawltune.urls.domains import twin_of

if TYPE_CHECKING:
    from crawltune.fetch.browser.kept import KeptBrowser


async def _fetch_list(task: FetchTask, split: ListFile, browser: KeptBrowser | None = None) -> None:
    # The driver has no use for these.
    with task.timing(LOADING):
        from crawltune.fetch.auth.access import Access
        from crawltune.fetch.auth.stored_cookies import TaskCookies
        from crawltune.fetch.chains import Chains
        from crawltune.fetch.context import FetchContext
        from crawltune.fetch.fetcher import Fetcher
        from crawltune.fetch.host_fetcher import HostFetchers
        from crawltune.fetch.http.client import HttpClient
        from crawltune.fetch.http.guard import AddressGuard
        from crawltune.fetch.outage.baseline import Baseline

    setup = task.params.setup
    settings = task.params.setup.settings
    work = FetchList(task, split)
    guard = AddressGuard(settings.requests.private_hosts)
    seeds, sharers = work.tables.hosts.seeds_and_sharers()
    guard.trusted.update(name for seed in seeds for name in (seed, twin_of(seed)))
    access = Access(settings.access.auth_file, task.params.seed_origins, task.params.session_key)
    client = HttpClient(settings, guard, task.scratch, access)
    cookies = TaskCookies(access, setup.run.started, work.neighbours(sharers))
    baseline = Baseline(work.tables, work.hosts, setup.round)
    at_once = int(task.conf[FETCH_THREADS])
    context = FetchContext(
        client,
        at_once,
        settings,
        setup.rules,
        setup.run,
        setup.round,
        baseline,
        work.hosts,
        work.queues,
        work.note_delay,
        cookies,
        task.params.is_check,
    )
    redirects = Redirects(setup.rules, settings.requests.max_redirects, work.consult, work.followed)
    chains = (
        Chains(settings, setup.rules, work.is_known, work.followed, is_retry=task.is_retry) if work.places else None
    )
    try:
        fetcher = Fetcher(context, HostFetchers(context, browser), redirects, chains, work.journal, work.done)
        await fetcher.run(work.entries(), work.show_progress())
    finally:
        if chains:
            chains.close()
        await client.close()
    work.finish()


def _fetch(task: FetchTask, splits: list[ListFile]) -> None:
    import uvloop

    setup = task.params.setup
    plugins.check(setup.settings, in_tasks=task.params.checks_plugins, in_driver=False)
    for split in splits:
        if setup.settings.rendering.is_on:
            from crawltune.fetch.browser.kept import with_browser

            seconds = with_browser(partial(_fetch_list, task, split), setup.settings, setup.run.started)
            task.timers[IN_BROWSER] = task.timers.get(IN_BROWSER, 0.0) + seconds
        else:
            uvloop.run(_fetch_list(task, split))


FETCH = Job("Fetch", _fetch, exclusive=True)


def fetch(context: Context, segment: Segment, beside: Side | None = None) -> None:
    params = FetchParams(context.setup(segment.round), checks_plugins=context.engine.name != "local")
    params.is_check = segment.is_check
    access = context.settings.access
    if access.auth_file or access.session or grant_for(SITES).sites:
        params.seed_origins = seed_origins(context.writer.snapshot)
        params.session_key = session_key() if access.session else ""
    groups = json.loads(context.writer.files.read(segment.host_groups_path))
    if not (segment.is_check or context.settings.parsing.has_own_code):
        room = context.writer.snapshot.pages.room(context.settings.scope.max_pages)
        params.spare = spare_places(params.setup.run, segment.urls, sum(int(group[0]) for group in groups), room)
    workload = Workload(hosts=groups, exact=True, overlaps=beside is not None)
    result = context.submit(FETCH, params, segment.lists, progress=True, beside=beside, **workload)
    with context.writer.commit() as draft:
        assert draft.run
        draft.run.is_capped |= result.counters["out_of_time"] > 0 and not segment.is_check
        done = draft.segment(segment.round)
        done.stage = Stage.FETCHED
        done.resent = result.counters["resent"]
        done.hosts = [output.hosts for output in result.outputs]
        done.fetched = [part for output in result.outputs for part in output.parts]
        done.outcomes = {outcome.value: result.counters[outcome] for outcome in Outcome if result.counters[outcome]}
    context.writer.files.delete(f"{segment.folder}/delays")
    context.writer.files.delete(segment.live_folder)
    context.writer.sweep(f"{segment.folder}/hosts", done.paths)
