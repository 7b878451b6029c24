"""What a round's visits teach of their pages, and when those are due again."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crawltune.model.page import LIVE
from crawltune.policy import lists, rates
from crawltune.policy.schedule import Schedule
from crawltune.support.columns import Mask, Numbers, is_set, mask, numbers, replaced


def is_learned(pages: pa.Table, schedule: Schedule) -> Mask:
    """Whether its interval follows its rate."""
    return schedule.learns & ~(
        is_set(pages["own_interval"]) | is_set(pages["fixed_interval"]) | is_set(pages["sitemap"])
    )


def _with_observations(before: pa.Table, after: pa.Table, is_visit: Mask, now: Numbers, schedule: Schedule) -> pa.Table:
    """A copy that could not be compared teaches nothing, and neither does a visit from before the last one."""
    old = rates.estimates(before, schedule)
    was_live = mask(pc.is_in(before["status"], pa.array(LIVE)))
    teaches = is_visit & was_live & lists.is_healthy(after) & ~is_set(after["error"]) & (now > old.visit)
    after = replaced(after, is_visit, visit_time=now, doubt=None)
    after = replaced(after, is_visit & ~(teaches & is_set(before["doubt"])), hint=None)
    after = replaced(after, is_visit & ~teaches, changes_seen=old.seen, time_watched=old.watched)
    if not teaches.any():
        return after
    changed = numbers(after["change_time"], 0.0) != numbers(before["change_time"], 0.0)
    new = old.after_visit(now, changed.astype(float), schedule.longest)
    return replaced(after, teaches, changes_seen=new.seen, time_watched=new.watched, expected=1 - old.fresh(now))


def with_visits(before: pa.Table, after: pa.Table, schedule: Schedule) -> pa.Table:
    """`after` has the same rows as the round's attempts left them. A failed attempt is no visit."""
    fetched = numbers(after["fetch_time"], 0.0)
    was_tried = fetched != numbers(before["fetch_time"], 0.0)
    if not was_tried.any():
        return after
    is_healthy = was_tried & lists.is_healthy(after)
    is_visit = was_tried & lists.has_answered(after)
    now = fetched if schedule.present is None else np.full(len(after), schedule.present)
    after = _with_observations(before, replaced(after, was_tried, expected=None), is_visit, now, schedule)
    interval, due = numbers(after["fetch_interval"]), numbers(after["next_fetch_time"])
    if (learns := is_healthy & is_learned(after, schedule)).any():
        most = np.maximum(rates.GROWTH * interval, min(schedule.usual, rates.SHORTEST))
        interval = np.where(
            learns, rates.intervals(after["url"], rates.estimates(after, schedule).rate, most, schedule), interval
        )
        due = np.where(learns, schedule.revisit(fetched, interval), due)
    due = np.minimum(due + schedule.ahead, lists.next_look(after, now, schedule))
    return replaced(after, is_visit, fetch_interval=interval, next_fetch_time=due)


def with_new_seeds(before: pa.Table, after: pa.Table, schedule: Schedule) -> pa.Table:
    """Where a seed redirects becomes a seed by that link, which may be after its visit."""
    if not (is_new := mask(after["seed"]) & ~mask(before["seed"]) & is_set(after["visit_time"])).any():
        return after
    look = lists.next_look(after, numbers(after["visit_time"]), schedule)
    return replaced(after, is_new, next_fetch_time=np.minimum(numbers(after["next_fetch_time"]), look))
