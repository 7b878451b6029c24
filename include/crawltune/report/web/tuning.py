"""The figures of the report's section on tuning."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from operator import itemgetter

from crawltune.model.profile import Decision, Profile
from crawltune.model.values import Json
from crawltune.report import accuracy

# A job's name starts with its stage.
STAGES = (
    "Inject",
    "Generate",
    "Fetch",
    "Parse",
    "UpdateDB",
    "Confirm",
    "Shorten",
    "FindChecks",
    "UpdateChecks",
    "LinkDB",
    "Dedup",
    "Refilter",
    "Reschedule",
    "Rewind",
    "Remove",
    "Upgrade",
    "Index",
    "Tuning",
)
LISTED_HOSTS = 15
_SHORTEST_PLOTTED = 0.001  # a logarithmic axis has no place for 0


def tuning_figures(profiles: list[Profile], decisions: list[Decision]) -> Json:
    """Both lists may be empty, and in any order."""
    in_order = itemgetter("round", "started")
    profiles, decisions = sorted(profiles, key=in_order), sorted(decisions, key=in_order)
    reviews = [decision for decision in decisions if decision["action"] == "review"]
    rounds = _rounds(profiles, reviews)
    return dict(  # noqa: C408 - these are the template's names
        profiles=profiles,
        engines=sorted({profile["engine"] for profile in profiles}),
        rounds=rounds,
        stages=sum((Counter(row["stages"]) for row in rounds), Counter[str]()),
        stage_names=STAGES,
        rule=accuracy,
        median_error=accuracy.median_error(profiles),
        errors=_errors(profiles),
        plot=_plot(profiles),
        changes=[_change(decision) for decision in decisions if decision["action"] != "review"],
        notes=[(review["round"], review["details"]["note"]) for review in reviews if review["details"].get("note")],
        quotas=_quotas(profiles),
        hosts=_slowest_hosts(profiles),
    )


def job_time(seconds: float) -> str:
    if seconds >= 7200:
        return f"{seconds / 3600:,.1f} h"
    if seconds >= 120:
        return f"{seconds / 60:.1f} min"
    return f"{seconds:.1f} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms"


def _stage(job: str) -> str:
    return next((stage for stage in STAGES if job.startswith(stage)), job)


def _rounds(profiles: list[Profile], reviews: list[Decision]) -> list[Json]:
    times: dict[int, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for profile in profiles:
        times[profile["round"]][_stage(profile["job"])] += profile["seconds"]
    for review in reviews:
        times[review["round"]]["Tuning"] += review["details"].get("seconds", 0)
    return [
        {"round": number, "stages": dict(stages), "seconds": sum(stages.values())}
        for number, stages in sorted(times.items())
    ]


def _errors(profiles: list[Profile]) -> list[Json]:
    judged = defaultdict(list)
    for profile in filter(accuracy.is_judged, profiles):
        judged[profile["job"]].append(profile)
    return [
        {
            "job": job,
            "runs": len(runs),
            "missing": sum(run["predicted_seconds"] is None for run in runs),
            "error": accuracy.median_error(runs),
        }
        for job, runs in judged.items()
    ]


def _plot(profiles: list[Profile]) -> Json | None:
    """Points and ticks from 0 to 100, on two equal logarithmic axes."""
    predicted = [profile for profile in profiles if profile["predicted_seconds"] is not None]
    if not predicted:
        return None
    powers = [
        [math.log10(max(time, _SHORTEST_PLOTTED)) for time in (profile["seconds"], profile["predicted_seconds"] or 0)]
        for profile in predicted
    ]
    low = math.floor(min(map(min, powers)))
    high = max(low + 1, math.ceil(max(map(max, powers))))

    def place(power: float) -> float:
        return round(100 * (power - low) / (high - low), 1)

    return {
        "ticks": [(place(power), f"{10.0**power:g} s") for power in range(low, high + 1)],
        "points": [
            {**each, "x": place(x), "y": place(y), "stage": _stage(each["job"]), "judged": accuracy.is_judged(each)}
            for each, (x, y) in zip(predicted, powers, strict=True)
        ],
    }


def _setting_value(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return "default" if value is None else f"{value:g}" if isinstance(value, float) else str(value)


def _change(decision: Decision) -> Json:
    details = decision["details"]
    before = details.get("before", {})
    after = details.get("after", {})
    reasons = details.get("reasons", {})
    names = sorted(
        name for name in {*before, *after, *reasons} if name in reasons or before.get(name) != after.get(name)
    )
    predicted = [details.get("predicted_before"), details.get("predicted_after")]
    return {
        **decision,
        "predicted": None if None in predicted else predicted,
        "settings": [
            (name, _setting_value(before.get(name)), _setting_value(after.get(name)), reasons.get(name, ""))
            for name in names
        ],
    }


def _quotas(profiles: list[Profile]) -> list[Json]:
    """The rounds in which quotas deferred any score."""
    rows = []
    for profile in profiles:
        taken, deferred = profile["details"].get("score_taken", 0), profile["details"].get("score_put_off", 0)
        if deferred > 0:
            rows.append({"round": profile["round"], "taken": taken, "deferred": deferred})
    return rows


def _slowest_hosts(profiles: list[Profile]) -> list[Json]:
    """A profile names only its round's slowest hosts, so a host's sums cover just those rounds."""
    hosts: dict[str, Json] = defaultdict(lambda: defaultdict(int))
    for profile in profiles:
        for host in profile["details"].get("hosts", ()) if profile["job"] == "Fetch" else ():
            row = hosts[host["host"]]
            row.update(host=host["host"], delay=host["delay"] or 0, rounds=row["rounds"] + 1)
            for key in ("urls", "seconds", "bytes"):
                row[key] += host[key]
    return sorted(hosts.values(), key=lambda row: -row["seconds"])[:LISTED_HOSTS]
