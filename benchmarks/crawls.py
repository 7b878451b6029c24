"""What the benchmarks of tuning share: running a crawl, and reading what it recorded."""

import json
import os
import statistics
import subprocess
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.measure import CRAWLTUNE, BenchmarkError, median_with_range, time_command
from crawltune.report.accuracy import against_last_round, error_in_words, median_error
from crawltune.storage.fs import open_files
from dev.web import Web


@dataclass(frozen=True)
class Run:
    """A whole `crawl` command, and what it recorded."""

    seconds: float
    pages: int
    profiles: list[dict[str, Any]]
    decisions: list[dict[str, Any]]


def _json_of(*arguments: str | Path) -> str:
    done = subprocess.run([CRAWLTUNE, *arguments, "--json"], capture_output=True, text=True, check=False)
    if done.returncode:
        raise BenchmarkError(f"crawltune {arguments[0]} ended with status {done.returncode}:\n{done.stderr[-2000:]}")
    return done.stdout


def status_of(folder: str | Path) -> dict[str, Any]:
    return json.loads(_json_of("status", "--dir", folder))


def profiles_of(folder: str | Path, *options: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in _json_of("profiles", "--dir", folder, *options).splitlines()]


def write_seeds(folder: str, web: Web, hosts: Iterable[str]) -> Path:
    seeds = Path(folder, "seeds.txt")
    seeds.write_text("".join(f"{web.url(host=host)}\n" for host in hosts))
    return seeds


def run_crawl(seeds: Path, folder: str | Path, *options: str) -> Run:
    seconds = time_command([CRAWLTUNE, "crawl", seeds, "--dir", folder, *options]).seconds
    pages = status_of(folder)["statuses"]["fetched"]
    return Run(seconds, pages, profiles_of(folder), profiles_of(folder, "--decisions"))


def errors_in_words(errors: Iterable[float | None]) -> str:
    """The median and range of several runs' errors, of which some may be misses or not judged."""
    judged = sorted(error for error in errors if error is not None)
    if not judged:
        return error_in_words(None)
    middle, low, high = map(error_in_words, (statistics.median(judged), judged[0], judged[-1]))
    return f"{middle} ({low} to {high})"


def print_accuracy(runs: list[Run]) -> None:
    print(f"Median prediction error: {errors_in_words(median_error(run.profiles) for run in runs)}")
    for changed_only, which in ((False, "that ran before"), (True, "whose conf or input changed")):
        jobs, model, guess = zip(
            *(against_last_round(r.profiles, changed_only=changed_only) for r in runs), strict=True
        )
        print(
            f"  on the {median_with_range(jobs, digits=0)} jobs {which}: the model {errors_in_words(model)}, "
            f"the same time as last round {errors_in_words(guess)}"
        )


@contextmanager
def scratch(engine: str) -> Iterator[tuple[str, str]]:
    """A local folder, and a place for a crawl that the engine can reach. Both are deleted afterwards."""
    with tempfile.TemporaryDirectory(prefix="crawltune-benchmark-") as folder:
        os.environ["XDG_STATE_HOME"] = folder  # where a crawl on HDFS keeps its profiles
        if engine == "local":
            yield folder, f"{folder}/crawl"
            return
        if not (root := os.environ.get("CRAWLTUNE_HDFS", "").rstrip("/")):
            raise BenchmarkError("CRAWLTUNE_HDFS is not set. Start Hadoop, then `source .hadoop/env`.")
        name = f"benchmark-{uuid.uuid4().hex[:12]}"
        try:
            yield folder, f"{root}/{name}"
        finally:
            open_files(root).delete(name)
