"""How a new run follows from its request and the run before it."""

from __future__ import annotations

from crawltune.config import Settings
from crawltune.model.files import TableFiles
from crawltune.model.page import LIVE
from crawltune.model.run import Request, Run
from crawltune.model.values import Value
from crawltune.policy.schedule import Schedule
from crawltune.policy.worth import budget_for

_LEAST_PERIOD = 60.0


def seed_count(tables: TableFiles) -> int:
    return sum(file.seeds or 0 for file in tables.webpage)


def next_run(
    request: Request,
    old: Run | None,
    tables: TableFiles,
    settings: Settings,
    limits: dict[str, Value],
    times: tuple[float, float],
) -> Run:
    """`times` are that of the crawl's last commit, and now."""
    committed, now = times
    # To the millisecond, so that the time compares equal after it has been stored in a table.
    run = Run(old.number + 1 if old else 1, started=round(now, 3), limits=limits, **request.of_run)
    run.replays = not run.interval and run.add_days > max(0.0, old.add_days if old else 0.0)
    if old:
        gap = run.present - old.present
        run.period = gap if gap >= _LEAST_PERIOD else old.period
    if run.revisit is not None:
        pages = sum(tables.statuses[status] for status in LIVE)
        run.budget = budget_for(run.revisit, pages, seed_count(tables), run.period, Schedule.from_settings(settings))
        is_repeat = old and old.finished and abs(run.present - old.ahead - committed) < settings.rounds.list_interval
        run.budget.only_due = bool(is_repeat) and not request.names_budget
    return run
