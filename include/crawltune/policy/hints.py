"""How far a host's hints are believed: the dates in its sitemaps, and many of its pages changing at once."""

from __future__ import annotations

import math
from dataclasses import dataclass

from msgspec.structs import replace

from crawltune.model.host import Host

SAY = 0.1  # dates that are true less often than this make no page due
PROBES = 2  # of such a host's dates, so many are still followed in each run, by which it can regain its say
LEAST_EDIT = 0.3  # the share of a host's pages from which an edit counts as site-wide
MOST_DOUBT = 0.99
_LEAST_VISITS = 5
_REMEMBERED_DATES = 20


@dataclass
class Findings:
    """Of some visits."""

    visits: int = 0
    predicted: float = 0.0
    found: int = 0


def date_precision(checked: float, true: float) -> float:
    """The chance that a page with a newer date has changed. A host is believed until it proves false."""
    return min((true + 1) / (checked + 1), MOST_DOUBT)


def after_dates(host: Host, followed: Findings) -> Host:
    """Only the latest visits count, so neither a long record nor one large run decides for good."""
    if not followed.visits:
        return host
    checked = min(followed.visits, _REMEMBERED_DATES)
    kept = min(1.0, (_REMEMBERED_DATES - checked) / max(host.dates_checked, 1.0))
    true = kept * host.dates_true + checked * followed.found / followed.visits
    return replace(host, dates_checked=kept * host.dates_checked + checked, dates_true=true)


def edited_share(plain: Findings) -> float:
    """The share of a host's pages that one edit has changed, or 0. `plain` are the visits that followed no hint."""
    excess = plain.found - plain.predicted
    if plain.visits < _LEAST_VISITS or excess < 3 * math.sqrt(max(plain.predicted, 1.0)):
        return 0.0
    share = excess / (plain.visits - plain.predicted)
    return min(share, MOST_DOUBT) if share >= LEAST_EDIT else 0.0


def edited_share_left(followed: Findings) -> float | None:
    """For the pages that still wait after such an edit, going by those that were visited for it. None: as before."""
    return min(followed.found / followed.visits, MOST_DOUBT) if followed.visits >= _LEAST_VISITS else None
