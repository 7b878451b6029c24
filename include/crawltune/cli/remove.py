"""The `remove` command."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click
from msgspec.structs import replace

from crawltune.cli.options import host_name, pattern, repeated_options, say, with_given
from crawltune.cli.stages import writing
from crawltune.config import Settings
from crawltune.config.resolver import FOR_CRAWLING, Config, Given, for_reading, require_index_proxy, resolve
from crawltune.deliver.sync.target import NAME_PREFIX
from crawltune.errors import BadInputError
from crawltune.model.removal import Removal
from crawltune.storage.catalog.folder import snapshot
from crawltune.storage.fs import Files
from crawltune.support.words import counted

if TYPE_CHECKING:
    from crawltune.storage.tables.pages import PageTable


def _spellings(typed: str, settings: Settings) -> set[str]:
    """As it is typed, and as the rules spell it."""
    from crawltune.seeds.lines import is_bare_host, shown
    from crawltune.urls.normalize import RejectedError, normalize
    from crawltune.urls.routes import route_of
    from crawltune.urls.rules import UrlRules

    try:
        plain = normalize(f"http://{typed}" if is_bare_host(typed) else typed)
        spelled = UrlRules.from_settings(settings).admit(plain, filtered=False)
    except RejectedError as reason:
        raise BadInputError(f"Cannot remove {shown(typed)}: {reason}.") from None
    return {each + route_of(typed) for each in (plain, spelled)}


def _matches(table: PageTable, removal: Removal) -> list[tuple[str, bool]]:
    """Each URL, and whether it is a seed."""
    from crawltune.storage.catalog.removals import is_removed
    from crawltune.support import batches

    tables = table.scan(("url", "seed"))
    return [row for rows in tables for row in batches.rows(rows.filter(is_removed(rows["url"], removal)))]


def _regex_fault(text: str) -> str | None:
    """Links are checked with another engine than the table is, and both must know the pattern."""
    import regex

    try:
        regex.compile(text)
    except regex.error as error:
        return str(error)
    return None


def _undo(config: Config[Files], removal: Removal) -> None:
    from crawltune.maintenance.upkeep import set_removal
    from crawltune.storage.catalog.removals import read_removal

    files = config.files
    with writing(config) as opened:
        if (left := (old := read_removal(files)).minus(removal)) == old:
            raise BadInputError(f"That was not removed in this form. {files.location}/removed.json lists what was.")
        set_removal(opened, left)
    say("These URLs may come back, as seeds or when a page that links to them is downloaded or parsed again.")


@click.command()
@click.argument("urls", nargs=-1, metavar="[URL]...")
@click.option("--host", "hosts", multiple=True, metavar="HOST", help="All URLs of this host.")
@click.option("--match", metavar="REGEX", callback=pattern, help="All URLs that match.")
@click.option("--dry-run", is_flag=True, help="Only print the URLs.")
@click.option("--undo", is_flag=True, help="Stop keeping out what an earlier `remove` named.")
@with_given
def remove(
    urls: Sequence[str],
    files: Files,
    given: Given,
    hosts: Sequence[str],
    match: str | None,
    dry_run: bool,
    undo: bool,
) -> None:
    """Take URLs out of the tables, exports and index, and keep them out. `prune` then deletes their copies.

    With both --host and --match, a URL must fit both.
    """
    if not (urls or hosts or match):
        raise BadInputError("Name what to remove: URLs, --host or --match.")
    if undo and dry_run:
        raise BadInputError("Give either --undo or --dry-run, not both.")
    if match and (fault := _regex_fault(match)):
        raise BadInputError(f"Cannot keep URLs out by --match {match}: {fault}.")
    table = snapshot(files).pages
    settings = for_reading(files, Settings(given.settings))
    spellings = {typed: _spellings(typed, settings) for typed in urls}
    names = frozenset(map(host_name, hosts))
    removal = Removal(frozenset().union(*spellings.values()), frozenset(() if match else names))
    removal = replace(removal, patterns=frozenset((host, match) for host in names or [""] if match))
    if undo:
        return _undo(resolve(files, given, FOR_CRAWLING), removal)
    found = dict(_matches(table, removal))
    del table  # a reader would keep the old files alive
    unknown = [typed for typed, forms in spellings.items() if forms.isdisjoint(found)]
    if not found:
        asked = [*unknown, *(f"--host {host}" for host in hosts), *([f"--match {match}"] if match else [])]
        raise BadInputError(f"Nothing was removed: no URL that the crawl now holds matches {', '.join(asked)}.")
    for typed in (each for each in hosts if re.search(r":\d+/?$", each)):
        place = typed.rpartition("//")[2].rstrip("/").lower()
        if any(url.split("/")[2] != place and host_name(url) == host_name(typed) for url in found):
            raise BadInputError(
                f"A host is a name on any port, and {typed} is not its only one. Use --match //{place}/"
            )
    if unknown:
        say(f"Warning: the crawl does not know {', '.join(unknown)}.")
    if dry_run:
        click.echo("\n".join(found))
        return say(f"Would remove {counted(len(found), 'URL')}.")
    require_index_proxy(config := resolve(files, given, FOR_CRAWLING))
    with writing(config) as opened:
        from crawltune.maintenance.upkeep import remove_urls

        others = remove_urls(
            opened, replace(removal, seeds=frozenset(url for url, is_seed in found.items() if is_seed))
        )
    for target in others:
        command = "sync" if target.startswith(NAME_PREFIX) else "index"
        say(f"Warning: {target} holds them until you run `crawltune {command}` with its settings.")
    where = repeated_options(files, settings)
    return say(f"Removed {counted(len(found), 'URL')}. To delete their copies: crawltune prune {where}")
