"""Says in plain words what limits a crawl, when it should end, and which setting would help."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple, TypedDict

from crawltune.policy.outages import outage_of
from crawltune.report.frontier import STATES, Frontier, Queue
from crawltune.report.summary import outage_words
from crawltune.support.words import counted, duration, iso_time, plain_time, printable

PAGES_A_SECOND = 500  # a rough figure for one small machine, where no host sets the pace


class Finding(NamedTuple):
    text: str
    advice: str = ""


class HostRow(TypedDict):
    host: str
    state: str
    queued: int
    left_out: int
    wake_time: str | None
    last_error: str | None
    successes: int
    failures: int
    failure_kinds: dict[str, int]
    robots_denials: int
    bytes: int
    delay: float
    latency: float | None
    outage: str | None
    outage_since: str | None
    is_down: bool


class Diagnosis(TypedDict):
    """What `frontier --json` prints."""

    limit: str
    advice: str
    ending: str
    seconds_left: float
    running: bool
    also: list[dict[str, str]]
    states: dict[str, int]
    hosts: list[HostRow]


def _pace(frontier: Frontier, ready: list[Queue]) -> tuple[Finding, float]:
    least = frontier.settings.politeness.delay
    slowest = max(ready, key=lambda queue: queue.queued * queue.seconds_each(least))
    host = slowest.host
    seconds = slowest.queued * slowest.seconds_each(least)
    total = sum(queue.queued for queue in ready)
    delay = max(host.delay, least)
    latency = host.latency or 0.0
    if total / PAGES_A_SECOND > seconds:
        text = f"No host sets the pace: {counted(total, 'URL')} wait only for this machine."
        return Finding(text, "More cores would help, or `--engine hadoop`."), total / PAGES_A_SECOND
    start = f"{host.host} sets the pace, with {counted(slowest.queued, 'URL')} to go: "
    share = "`generate.max.count` or `fetcher.host.budget` would keep it from holding up the others."
    if host.backoff > max(delay, latency):
        return Finding(
            f"{start}it struggles ({host.error}), so it gets {host.backoff:.2g} s more rest.", share
        ), seconds
    if latency > delay:
        advice = "A lower `http.timeout` would cut its failures short." if "timeout" in (host.error or "") else share
        return Finding(f"{start}it takes {latency:.2g} s to answer.", advice), seconds
    if delay > least:
        advice = f"No setting shortens that. {share}"
        return Finding(f"{start}its robots.txt asks for {delay:g} s between requests.", advice), seconds
    advice = "A lower `fetcher.server.delay` would help, if the site's owner agrees." if delay else ""
    return Finding(f"{start}the delay between its requests is {delay:g} s.", advice), seconds


def _down(queue: Queue) -> Finding:
    text = (
        f"{queue.host.host} was down when it was last asked ({queue.host.error}); {counted(queue.queued, 'URL')} wait."
    )
    return Finding(text, "The next run tries it again.")


def _snooze(queue: Queue, now: float) -> Finding:
    host = queue.host
    urls = counted(queue.queued + queue.retries, "URL")
    wait = duration((queue.wake(now) or now) - now)
    if host.paused_until <= now:
        text = f"{host.host} has {urls} to try again in {wait}, after {host.error}. Nothing waits behind them."
        return Finding(text, "`fetcher.retry.count` and `fetcher.retry.delay` say how often and how soon.")
    if host.pause_run is None:
        text = f"{host.host} asked not to be called until {plain_time(host.paused_until)} (Retry-After); {urls} wait."
        if (host.error or "").startswith("HTTP 5"):
            return Finding(f"{host.host} is down ({host.error}), and its stored pages are kept.", text)
        return Finding(text, "No setting overrides that. A higher `fetcher.server.delay` may keep it from recurring.")
    until = "until the next run" if queue.is_given_up else f"for {wait}"
    text = f"{host.host} keeps failing ({host.error}), and is left alone {until}; {urls} wait, charged nothing."
    return Finding(text, "`fetcher.retry.count` and `fetcher.max.exceptions.per.queue` say how long it is tried.")


def _left_out(frontier: Frontier) -> Iterator[Finding]:
    scope = frontier.settings.scope
    for name, text, advice in (
        ("over_budget", "beyond their host's budget", f"Raise `fetcher.host.budget` from {scope.host_budget:,}"),
        ("too_deep", "that lie deeper than the crawl goes", f"Raise `--depth` from {frontier.run.depth}"),
        (
            "too_far",
            "too many links away from a seed, as in a link trap",
            f"Raise `db.max.hops` from {scope.max_hops:,}",
        ),
        ("no_room", "for which the crawl has no room", f"Raise `fetcher.max.pages` from {scope.max_pages:,}"),
        (
            "rejected",
            "that today's URL rules reject, or spell as another",
            "Change the rule that `check url --dir` names",
        ),
    ):
        if worst := max((q for q in frontier.queues if getattr(q, name)), key=lambda q: getattr(q, name), default=None):
            total = sum(getattr(queue, name) for queue in frontier.queues)
            yield Finding(
                f"Left out: {counted(total, 'URL')} {text}, most on {worst.host.host}.", f"{advice} to fetch them."
            )
    for pattern, count in frontier.patterns.most_common(3):
        text = f"Held back: {counted(count, 'URL')} like {pattern}, whose pages bring nothing new."
        yield Finding(text, "Set `db.max.same.content` to 0 to fetch them.")
    if failed := [queue for queue in frontier.queues if queue.failed]:
        urls = counted(sum(queue.failed for queue in failed), "URL")
        host = max(failed, key=lambda q: q.failed).host
        text = f"Waiting for a later run: {urls} whose attempts all failed, most on {host.host} ({host.error})."
        yield Finding(text, "`db.fetch.retry.delay` says for how long, and `--refetch` tries them now.")


def _findings(frontier: Frontier, is_running: bool) -> tuple[list[Finding], float]:
    """The first is what limits the crawl. Then the seconds that the known URLs need."""
    now = frontier.now
    found = []
    seconds = 0.0
    troubled = [queue.host for queue in frontier.queues if queue.host.outage and not queue.host.outage_believed]
    found += [Finding(*outage_words(outage_of(host, now))) for host in troubled[:3]]
    ready = [queue for queue in frontier.queues if queue.state(now) == "ready"]
    found += [_down(queue) for queue in ready if queue.is_down and not queue.host.outage][:3]
    if ready := [queue for queue in ready if not (queue.is_down or queue.host in troubled)]:
        pace, seconds = _pace(frontier, ready)
        found.insert(0, pace)
    snoozed = [queue for queue in frontier.queues if queue.state(now) == "snoozed" and not queue.next_look]
    found += [_snooze(queue, now) for queue in snoozed[:3] if queue.host not in troubled]
    least = frontier.settings.politeness.delay
    for queue in snoozed:
        if (wait := (queue.wake(now) or now) - now) <= max(seconds, 30):  # a run does not wait for the others
            seconds = max(seconds, wait + (queue.queued + queue.retries) * queue.seconds_each(least))
    is_limited = any(queue.over_budget or queue.no_room for queue in frontier.queues)
    idle = "Nothing is due within the crawl's limits." if is_limited else "Nothing is due, so nothing limits the crawl."
    if is_running:
        idle = "The known URLs are fetched, and the run is in its other stages. Links that it finds may bring more."
    return [*(found or [Finding(idle)]), *_left_out(frontier)], seconds


def _ending(frontier: Frontier, seconds: float, is_running: bool) -> str:
    run = frontier.run
    queued = sum(queue.queued for queue in frontier.queues)
    if not is_running:
        return "No crawl is running." + (f" What is due would take about {duration(seconds)}." if seconds else "")
    if not seconds:
        return "It is running."
    text = f"The known URLs should be done in about {duration(seconds)}, at {plain_time(frontier.now + seconds)}."
    if run.rounds_left is not None and (room := run.rounds_left * run.top_n) < queued:
        return f"{text} The run will end sooner: its rounds and topN leave room for {counted(room, 'URL')}."
    return f"{text} Links that they lead to will add to that."


def _host_row(queue: Queue, now: float) -> HostRow:
    host = queue.host
    return {
        "host": host.host,
        "state": queue.state(now),
        "queued": queue.queued + queue.retries,
        "left_out": queue.left_out,
        "wake_time": iso_time(queue.wake(now)),
        "last_error": queue.last_error,
        "successes": host.successes,
        "failures": host.failures,
        "failure_kinds": json.loads(host.failure_kinds),
        "robots_denials": host.denials,
        "bytes": host.bytes,
        "delay": host.delay + host.backoff,
        "latency": host.latency,
        "outage": host.outage,
        "outage_since": iso_time(host.outage_since),
        "is_down": queue.is_down,
    }


def diagnose(frontier: Frontier, is_running: bool) -> Diagnosis:
    found, seconds = _findings(frontier, is_running)
    now = frontier.now
    counts = Counter(queue.state(now) for queue in frontier.queues)
    return {
        "limit": found[0].text,
        "advice": found[0].advice,
        "ending": _ending(frontier, seconds, is_running),
        "seconds_left": round(seconds, 1),
        "running": is_running,
        "also": [each._asdict() for each in found[1:]],
        "states": {state: counts[state] for state in STATES},
        "hosts": [_host_row(queue, now) for queue in frontier.queues],
    }


def diagnosis_text(diagnosis: Diagnosis, hosts: int) -> str:
    lines = [f"{diagnosis['limit']} {diagnosis['advice']}".strip(), diagnosis["ending"]]
    lines += [f"{each['text']} {each['advice']}" for each in diagnosis["also"]]
    lines += ["", "Hosts: " + ", ".join(f"{count:,} {state}" for state, count in diagnosis["states"].items())]
    shown = diagnosis["hosts"][: hosts or None]
    width = max([4, *(len(row["host"]) for row in shown)])
    titles = "".join(f"{title:>9}" for title in ("queue", "success", "failed", "denied", "MB"))
    lines.append(f"{'host':<{width}}  {'state':<9}{titles}  {'wakes (UTC)':<16}last error")
    for row in shown:
        counts = "".join(f"{n:>9,}" for n in (row["queued"], row["successes"], row["failures"], row["robots_denials"]))
        wakes = (row["wake_time"] or "")[5:19].replace("T", " ")
        line = f"{row['host']:<{width}}  {row['state']:<9}{counts}{row['bytes'] / 1e6:>9.1f}  {wakes:<16}"
        lines.append((line + (f"an outage: {row['outage']}" if row["outage"] else row["last_error"] or "")).rstrip())
    if more := len(diagnosis["hosts"]) - len(shown):
        lines.append(f"... and {more:,} more; `--hosts 0` lists all.")
    return "\n".join(map(printable, lines))
