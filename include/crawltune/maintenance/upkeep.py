"""What is done to a crawl between its runs: pruning, removing and repairing."""

from __future__ import annotations

import json
import time
from dataclasses import replace
from typing import Protocol

from crawltune.config.stored import StoredConfig, read_stored
from crawltune.deliver.index.destinations import make_destination
from crawltune.engines.context import Context
from crawltune.errors import BadInputError
from crawltune.maintenance import prune, remove, repair
from crawltune.maintenance.erasing import erase_old_versions
from crawltune.maintenance.verify import REPAIRING, unfinished_repair, verify
from crawltune.model.removal import Removal
from crawltune.stages import confirm, dedup, inject, refilter
from crawltune.stages.parse.again import reparse
from crawltune.stages.updatedb import job as updatedb
from crawltune.storage.catalog.manifest import UNJUDGED, Manifest
from crawltune.storage.catalog.removals import write_removal
from crawltune.storage.catalog.segment_lists import close_rounds, reopen_rounds
from crawltune.support.words import counted

_UNPURGED = "removed.unpurged"  # an empty file, while the embedded index may hold traces of removed pages


class Crawl(Protocol):
    """One that is open for writing, with the steps of a run that upkeep repeats."""

    context: Context

    @property
    def manifest(self) -> Manifest: ...
    @property
    def next_stage(self) -> str | None: ...
    def apply_reparsed(self) -> bool: ...
    def apply_rules(self) -> None: ...
    def invertlinks(self) -> None: ...
    def store_templates(self) -> None: ...
    def index(self) -> None: ...


def prune_copies(crawl: Crawl, before: float, *, dry_run: bool) -> int:
    if not dry_run:
        crawl.invertlinks()  # it still needs the outlinks of rounds that it has not seen
        _purge_index(crawl)
    dropped = prune.prune(crawl.context.writer, before, dry_run=dry_run)
    if not dry_run:
        erase_old_versions(crawl.context.writer.files)
    return dropped


def _purge_index(crawl: Crawl) -> None:
    """After a removal, only making the embedded index anew rids its files of the pages' words."""
    files = crawl.context.writer.files
    if _UNPURGED in files.names(""):
        from crawltune.deliver.index.embedded import TantivyWriter

        writer = make_destination(files, crawl.manifest.id, crawl.context.settings)
        if isinstance(writer, TantivyWriter) and writer.name in crawl.manifest.indexes:
            writer.clear()
            crawl.index()
            files.delete(_UNPURGED)


def set_removal(crawl: Crawl, removal: Removal) -> None:
    write_removal(crawl.context.writer.files, removal)
    crawl.context.rules = replace(crawl.context.rules, removed=removal)


def remove_urls(crawl: Crawl, removal: Removal) -> list[str]:
    """Returns the indexes that still hold the pages, since the settings do not lead to them."""
    if stage := crawl.next_stage:
        raise BadInputError(f"A round is open, and would bring the URLs back. Finish the crawl, or its {stage}.")
    crawl.invertlinks()  # it would bring their links back
    crawl.store_templates()
    set_removal(crawl, crawl.context.rules.removed.plus(removal))
    remove.remove(crawl.context)
    dedup.dedup(crawl.context, crawl.manifest.last_round)
    target = make_destination(crawl.context.writer.files, crawl.manifest.id, crawl.context.settings).name
    if crawl.manifest.indexes:
        crawl.context.writer.files.publish(_UNPURGED, b"", replace=True)
    if target in crawl.manifest.indexes:
        crawl.index()
    erase_old_versions(crawl.context.writer.files)
    return [name for name in crawl.manifest.indexes if name != target]


def _rebuild(crawl: Crawl, buckets: list[int]) -> None:
    """As the crawl made them: from the last prune's backup, the seeds, and the rounds since."""
    context = crawl.context
    writer = context.writer
    if (after := repair.restore_backup(writer, buckets)) is None:
        context.observer.say("repair: the backup from the last prune is damaged too")
    stored = read_stored(writer.files) or StoredConfig()
    seeds = list(repair.intact_seeds(writer.files, stored.seeds + stored.earlier_seeds))
    inject.restore_seeds(context, seeds, buckets)
    updatedb.replay(context, buckets, after or 0)
    confirm.confirm(context, is_replay=True)
    repair.make_pruned_due(writer, buckets, after or 0, time.time())
    context.observer.say(f"repair: rebuilt {counted(len(buckets), 'bucket')} of the table")


def repair_files(crawl: Crawl) -> None:
    """Rebuilds what can be rebuilt, makes the rest due, and forgets the damaged files."""
    writer = crawl.context.writer
    segment_lists = reopen_rounds(writer, mend=True)
    for segment_list in segment_lists:
        crawl.context.observer.say(
            f"repair: listed rounds {segment_list.first} to {segment_list.last} anew, from their folders"
        )
    tables = crawl.manifest.tables
    damaged = {path for path, fault in verify(writer.snapshot, with_pointers=False).items() if fault}
    pages, hosts = (sorted({f.bucket for f in own if f.path in damaged}) for own in (tables.webpage, tables.host))
    if pages := sorted({*pages, *unfinished_repair(writer.files)}):
        writer.files.publish(REPAIRING, json.dumps(pages).encode(), replace=True)
    moved = repair.drop_damaged(writer, damaged)
    if pages:
        _rebuild(crawl, pages)
    repair.follow_moves(writer, moved)
    repair.rebuild_hosts(writer, hosts)
    refilter.set_folders(crawl.context)
    if numbers := sorted(repair.rounds_without_text(writer)):
        reparse(crawl.context, [crawl.manifest.segment(number) for number in numbers])
    for number in numbers:
        crawl.context.observer.say(f"repair: parsed the responses of round {number} again")
    crawl.apply_reparsed()
    due = repair.make_lost_due(writer, time.time())
    crawl.invertlinks()
    if crawl.context.rules.removed:  # the parse files still name them
        remove.remove(crawl.context)
    if pages:
        with writer.commit() as draft:
            draft.note_rules(UNJUDGED)
        crawl.apply_rules()
        writer.files.delete(REPAIRING)
    elif damaged:  # a page without a copy is no original
        dedup.dedup(crawl.context, crawl.manifest.last_round)
    writer.flush()
    close_rounds(writer)
    lost = f" {counted(due, 'page')} lost a copy, and the next crawl downloads {'it' if due == 1 else 'them'}."
    dropped = counted(len(damaged) + len(segment_lists), "damaged file")
    crawl.context.observer.say(f"repair: dropped {dropped}.{lost if due else ' No page lost its copy.'}")
