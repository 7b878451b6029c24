"""A run's result, in words."""

from __future__ import annotations

from collections.abc import Mapping

from crawltune.model.run import Outage, Problem, RunResult
from crawltune.report.freshness import summary_lines
from crawltune.report.status import next_due
from crawltune.support.certificates import unread_proxy_variable
from crawltune.support.words import counted, outcomes_in_words, plain_time, printable

LISTED_REASONS = 8
_NOT_DUE = "not due by this run's clock (db.fetch.schedule.class, --refetch)"
_WORTH_LESS = "their visits are worth less (--revisit)"


def _listed(heading: str, problems: list[Problem], advice: str = "") -> list[str]:
    lines = [f"{each.urls:>8,}  {each.error}, such as {each.example}" for each in problems[:LISTED_REASONS]]
    if others := sum(each.urls for each in problems[LISTED_REASONS:]):
        lines.append(f"{others:>8,}  other reasons{advice}")
    return [heading, *lines] if lines else []


def changes_in_words(changes: Mapping[str, int]) -> str:
    return ", ".join(f"{changes.get(kind, 0):,} {kind}" for kind in ("new", "changed", "gone"))


def site_changes_in_words(notices: Mapping[str, str]) -> list[str]:
    lines = [
        f'The template of {host} has changed. Nearly all its pages have gained: "{line:.200}"'
        for host, line in list(notices.items())[:LISTED_REASONS]
    ]
    others = len(notices) - len(lines)
    return lines + [f"So have the templates of {counted(others, 'more host')}."] * bool(others)


def outage_words(day: Outage) -> tuple[str, str]:
    """What is the matter, and what the user can do."""
    start = f"{day.host} has been in an outage since {plain_time(day.since)}: {day.reason}."
    if day.is_confirmed:
        return f"{start} That is now confirmed, and its pages count as they answer.", ""
    advice = f"After db.fetch.outage.grace, or with -D db.fetch.outage.believed={day.host}, the answers replace them."
    if day.paused_until:
        until = plain_time(day.paused_until)
        return f"{start} It is down, and asked not to be called until {until}. Its stored pages are kept.", ""
    if day.is_partial:
        return f"{start} Pages that answer with their own content count, and the others keep their copies.", advice
    return f"{start} Its stored pages are kept as they were, and the next run looks at it again.", advice


def skipped_in_words(pauses: Mapping[str, float]) -> list[str]:
    return [f"Skipped: {host} asked not to be called until {plain_time(until)}." for host, until in pauses.items()]


def _held(result: RunResult) -> list[str]:
    lines = [f"{count:>8,}  {pattern}" for pattern, count in result.held.most_common(LISTED_REASONS)]
    if others := len(result.held) - len(lines):
        lines.append(f"{'':>8}  and {counted(others, 'more pattern')}")
    return (
        [
            "Held back as link traps, whose pages bring nothing new (db.max.same.content=0 fetches them):",
            *lines,
        ]
        if lines
        else []
    )


def shells_in_words(shells: Problem) -> str:
    looks = "looks like an empty shell" if shells.urls == 1 else "look like empty shells"
    return f"{counted(shells.urls, 'page')} {looks} for scripts to fill, such as {shells.example}. Try --render auto."


def _kinds(result: RunResult) -> list[str]:
    lines = [f"The crawl holds {counted(result.rendered, 'rendered page')}."] if result.rendered else []
    lines += [f"The crawl holds {counted(result.assets, 'asset')}."] if result.assets else []
    return lines + ([shells_in_words(result.shells)] if result.shells else [])


def summary(result: RunResult) -> str:
    if result.rounds:
        words = outcomes_in_words(result.outcomes)
        lines = [f"Done in {counted(result.rounds, 'round')} and {result.seconds:.1f} s: {words}."]
        found = changes_in_words(result.changes) if result.checked or result.changes else "none could be checked"
        lines += [f"Pages: {found}."] if result.number > 1 else []
    else:
        is_explained = result.next_due is None or (
            (result.outages or result.pauses or result.not_due) and result.next_due <= result.ended
        )
        lines = [
            f"Nothing could be fetched now. {'' if is_explained else next_due(result.next_due, result.ended)}".strip()
        ]
    if result.side_changes:
        lines.append(f"`changes --documents` leaves out the {result.side_changes:,} that are noindex or duplicates.")
    lines += site_changes_in_words(result.site_changes)
    lines += _kinds(result)
    lines += [f"Warning: with {name}, the first pages have no main content left." for name in result.emptied]
    for name, tried in result.unmatched.items():
        pages = (
            f"none of {counted(tried, 'page')}, which are extracted as usual"
            if tried
            else "no page: it applies to none"
        )
        lines.append(f"Warning: {name} matches {pages}. `show URL` tries selectors.")
    if links := result.links:
        counts = f"{counted(links.checked, 'URL')} checked, {links.broken:,} broken, {links.unchecked:,} unchecked"
        lines.append(f"Links: {counts}." + " `failures` lists them by page." * bool(links.broken or links.unchecked))
    if result.not_due:
        pages = counted(result.not_due, "stored page")
        lines.append(f"Not checked, since {_WORTH_LESS if result.has_budget else _NOT_DUE}: {pages}.")
    lines += summary_lines(result.forecast) if result.forecast else []
    if result.rejected_seeds:
        lines += [f"{counted(result.rejected_seeds, 'seed')} rejected:", *(f"  {each}" for each in result.rejects)]
    lines += _listed("What failed or was refused:", result.problems, "; `failures` lists them all")
    lines += _listed(f"URLs that were left out{', at least' if result.has_more_left_out else ''}:", result.left_out)
    lines += _held(result)
    lines += [f"{host} was given up for this run: {error}" for host, error in result.stopped.items()]
    for day in result.outages[:LISTED_REASONS]:
        matter, advice = outage_words(day)
        lines.append(f"{matter} {advice}" if result.unconfirmed_outages[:1] == [day] else matter)
    if (others := len(result.outages) - LISTED_REASONS) > 0:
        lines.append(f"`frontier` lists {counted(others, 'more host')} in an outage.")
    if result.every_request_failed and (variable := unread_proxy_variable()):
        lines.append(f"{variable} is set, but no proxy variable is read. If you need that proxy, set http.proxy.host.")
    lines += skipped_in_words(result.pauses)
    if left := result.beyond_rounds:
        lines.append(f"The last round was reached with {counted(left, 'URL')} unfetched. Run it again to go on.")
    if left := result.beyond_depth:
        lines.append(f"The depth was reached with {counted(left, 'URL')} unfetched. A greater --depth goes further.")
    return "\n".join(map(printable, lines))
