"""Where a crawl stands, from its manifest alone."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from crawltune.files import Files
from crawltune.policy.outcomes import Status
from crawltune.report.words import counted, iso_time, plain_time
from crawltune.store.lease import current_holder
from crawltune.store.manifest import Manifest


def status(files: Files, manifest: Manifest) -> dict[str, Any]:
    counts, run, segment = manifest.statuses, manifest.run, manifest.open_segment
    return {
        "dir": files.location,
        "format": manifest.format,
        "urls": counts.total(),
        "statuses": {each.value: counts[each] for each in Status},
        "hosts": sum(entry["rows"] for entry in manifest.tables["host"]),
        "links": sum(entry["rows"] for entry in manifest.tables["link"]),
        "warc_bytes": sum(part["bytes"] for each in manifest.segments for part in each.fetched),
        "rounds": manifest.last_round,
        "open_round": {"round": segment.round, "stage": segment.stage, "urls": segment.urls} if segment else None,
        "run": asdict(run) | {"started": iso_time(run.started)} if run else None,
        "next_due": iso_time(manifest.next_due),
        "writer": current_holder(files),
    }


def status_text(state: dict[str, Any]) -> str:
    lines = [
        f"{state['dir']}: {counted(state['urls'], 'URL')} on {counted(state['hosts'], 'host')}, "
        f"after {counted(state['rounds'], 'round')}",
        *(f"  {name:<12}{count:>12,}" for name, count in state["statuses"].items()),
        f"{counted(state['links'], 'link')}; {state['warc_bytes'] / 1e6:,.1f} MB of WARC",
    ]
    if segment := state["open_round"]:
        lines.append(f"Round {segment['round']} ({counted(segment['urls'], 'URL')}) is {segment['stage']}.")
    if state["writer"]:
        lines.append(f"Being written by {state['writer']}.")
    elif state["run"] and not state["run"]["finished"] and state["run"]["name"] == "":
        lines.append(f"Run {state['run']['number']} was interrupted. Repeat its command to complete it.")
    return "\n".join(lines)


def next_due(manifest: Manifest, now: float) -> str:
    if manifest.next_due is None:
        return "No URL is known."
    return (
        "Some URLs are due." if manifest.next_due <= now else f"The next URL is due at {plain_time(manifest.next_due)}."
    )
