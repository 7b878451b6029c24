"""A run's result, in words."""

from __future__ import annotations

from crawltune.model.run import RunResult
from crawltune.report.status import next_due
from crawltune.words import counted, outcomes_in_words, plain_time

LISTED_REASONS = 8


def _problems(result: RunResult) -> list[str]:
    lines = [f"{each.urls:>8,}  {each.error}, such as {each.example}" for each in result.problems[:LISTED_REASONS]]
    if others := sum(each.urls for each in result.problems[LISTED_REASONS:]):
        lines.append(f"{others:>8,}  other reasons; `export` gives each URL's `error`")
    return ["What failed or was left out:", *lines] if lines else []


def summary(result: RunResult) -> str:
    if result.rounds:
        words = outcomes_in_words(result.outcomes)
        lines = [f"Done in {counted(result.rounds, 'round')} and {result.seconds:.1f} s: {words}."]
    else:
        lines = [f"Nothing could be fetched now. {next_due(result.next_due, result.ended)}"]
    lines += _problems(result)
    lines += [f"{host} asked not to be called until {plain_time(until)}." for host, until in result.pauses.items()]
    if left := result.beyond_depth:
        lines.append(f"The depth was reached with {counted(left, 'URL')} unfetched. Run it again to go on.")
    return "\n".join(lines)
