"""Options that several commands share."""

from __future__ import annotations

import functools
import re
import shlex
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import click

from crawltune.config import Settings, load_settings
from crawltune.config.resolver import MOST_ADDED_DAYS, OPTIONS, Given, for_reading
from crawltune.config.table import DEFAULT_TOP_N, ENGINES, SCOPE_PARAMS, TUNING_MODES
from crawltune.config.trust import storable
from crawltune.errors import BadInputError
from crawltune.storage.fs import Files, open_files

Command = Callable[..., Any]


def say(message: str) -> None:
    click.echo(message, err=True)


def _settings(config: str | None, defines: tuple[str, ...]) -> Settings:
    values = {}
    for define in defines:
        name, found, value = define.partition("=")
        if not found:
            raise BadInputError(f"-D takes name=value, not {define!r}.")
        values[name.strip()] = value
    settings = load_settings(config, values)
    if settings.ignored:
        click.echo(f"These properties of {config} have no effect here: {', '.join(settings.ignored)}", err=True)
    return settings


def with_settings(command: Command) -> Command:
    """Passes `settings`."""

    @click.option("--config", metavar="FILE", help="A TOML file of settings, or a nutch-site.xml.")
    @click.option("-D", "defines", metavar="NAME=VALUE", multiple=True, help="A setting; see `crawltune settings`.")
    @functools.wraps(command)
    def wrapper(config: str | None, defines: tuple[str, ...], **others: Any) -> Any:
        return command(settings=_settings(config, defines), **others)

    return wrapper


def with_crawl(command: Command) -> Command:
    """Passes `settings`, and the crawl folder's `files`."""

    @click.option("--dir", "directory", metavar="DIR", help="The crawl folder: a path or a URL.")
    @click.option("--crawl-id", "-crawlId", "crawl_id", metavar="ID", help="The folder ID under storage.root.")
    @with_settings
    @functools.wraps(command)
    def wrapper(directory: str | None, crawl_id: str | None, settings: Settings, **others: Any) -> Any:
        from crawltune.storage.catalog.folder import locate

        return command(files=open_files(locate(directory, crawl_id, settings)), settings=settings, **others)

    return wrapper


def with_stored(command: Command) -> Command:
    """For a command that reads a crawl. As `with_crawl`, but `settings` start from the stored ones."""

    @with_crawl
    @functools.wraps(command)
    def wrapper(files: Files, settings: Settings, **others: Any) -> Any:
        return command(files=files, settings=for_reading(files, settings), **others)

    return wrapper


def with_given(command: Command) -> Command:
    """For a command that writes. Passes `files`, and as `given` the settings and the options that were typed."""

    @with_crawl
    @click.option("--engine", type=click.Choice(ENGINES), help="What runs the jobs. A new crawl takes local.")
    @click.option(
        "--tune", type=click.Choice(TUNING_MODES), help="Learn from every round (a new crawl), every k-th, or none."
    )
    @click.option("--unset", multiple=True, metavar="NAME", help="Return a stored setting or option to its default.")
    @click.option("--trust", is_flag=True, help="Use stored settings that name code, though the folder is a copy.")
    @functools.wraps(command)
    def wrapper(settings: Settings, unset: tuple[str, ...], trust: bool, **others: Any) -> Any:
        own = {name: others.pop(name) for name in (*OPTIONS, *SCOPE_PARAMS) if name in others}
        typed = {name: value for name, value in own.items() if value not in (None, ())}
        flags = {setting: typed.pop(name) for name, setting in SCOPE_PARAMS.items() if name in typed}
        return command(given=Given(settings.given | load_settings(None, flags).given, typed, unset, trust), **others)

    return wrapper


def repeated_options(files: Files, settings: Settings, *, with_secrets: bool = False) -> str:
    """What the next command needs. The crawl has stored all but the secrets, which are left for the user to fill in."""
    secrets = storable(settings.given)[1] if with_secrets else []
    return shlex.join(["--dir", files.location, *(word for name in secrets for word in ("-D", f"{name}=..."))])


def finite_days(_: click.Context, __: click.Parameter, value: float) -> float:
    if not abs(value) <= MOST_ADDED_DAYS:
        raise click.BadParameter("must be a number of days within 100 years.")
    return value


top_n_option = click.option(
    "--top-n",
    "-topN",
    "top_n",
    type=click.IntRange(1, 10**12),
    metavar="N",
    help=f"The most URLs in a round. A new crawl takes {DEFAULT_TOP_N:,}.",
)
revisit_option = click.option(
    "--revisit",
    type=click.IntRange(0, 10**12),
    metavar="N",
    help="Ask again for at most N stored pages, due or not: those whose visit is worth most.",
)
add_days_option = click.option(
    "--add-days",
    "-adddays",
    "add_days",
    metavar="N",
    default=0.0,
    callback=finite_days,
    help="Also fetch what falls due in the next N days.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def pattern(_: click.Context, __: click.Parameter, value: str | None) -> str | None:
    if value:
        from crawltune.support.batches import pattern_fault

        if fault := pattern_fault(value):
            raise click.BadParameter(fault)
    return value


def host_name(text: str) -> str:
    from crawltune.urls.normalize import host_named

    return host_named(text)


def with_refetch(command: Command) -> Command:
    """Passes `refetch`: a pattern, or None."""

    @click.option("--refetch", "every", is_flag=True, help="Download every known URL again now, due or not.")
    @click.option("--refetch-matching", "refetch", metavar="REGEX", callback=pattern, help="Or those that match.")
    @functools.wraps(command)
    def wrapper(every: bool, refetch: str | None, **others: Any) -> Any:
        return command(refetch="" if every and refetch is None else refetch, **others)

    return wrapper


def moment(_: click.Context, __: click.Parameter, value: str | None) -> float | None:
    if value is None:
        return None
    try:
        if re.fullmatch(r"\d{9,10}(\.\d+)?", value):
            return float(value)
        given = datetime.fromisoformat(value.strip())
        return given.replace(tzinfo=given.tzinfo or UTC).timestamp()
    except ValueError:
        raise click.BadParameter("must be a date or a time such as 2026-01-31 or 2026-01-31T08:00:00Z.") from None


def with_batch(command: Command) -> Command:
    """Passes `batch`: a round's number, or None for all."""

    @click.argument("batch", type=click.IntRange(min=1), required=False)
    @click.option("--all", "-all", "every", is_flag=True, help="Every round that needs it, as without BATCH.")
    @functools.wraps(command)
    def wrapper(batch: int | None, every: bool, **others: Any) -> Any:
        if batch and every:
            raise BadInputError("Give either BATCH or -all, not both.")
        return command(batch=batch, **others)

    return wrapper


resume_option = click.option("--resume", "-resume", is_flag=True, expose_value=False, help="Always on.")
