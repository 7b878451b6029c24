"""Kills crawls at seeded moments, starts the same command again at once, and audits what they end with."""

import argparse
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import nullcontext, suppress
from pathlib import Path

import psutil
from warcio import ArchiveIterator

from benchmarks.crawls import write_seeds
from benchmarks.measure import CRAWLTUNE, BenchmarkError
from crawltune.model.files import Layer
from crawltune.storage.catalog.folder import latest
from crawltune.storage.fs import open_files
from crawltune.storage.fs.s3.files import SYNC_SECONDS
from dev.minio import BUCKET, minio
from dev.web import Web, serve
from dev.web.sites import wide_paths, wide_sites

HOSTS, PAGES, TOP_N, DELAY = 4, 30, 12, 0.02
ORPHAN_SECONDS = 1.0
AS_IF_LARGE = ["-D", "storage.part.rows=128", "-D", "storage.buckets=1"]  # so that there are deltas and compactions


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise BenchmarkError(fault)


def _survivors(group: int) -> list[int]:
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, ProcessLookupError):
            if os.getpgid(process.pid) == group and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process.pid)
    return found


def _stage(folder: str) -> str:
    """How far the last commit was."""
    manifest = latest(open_files(folder))
    if not manifest or not manifest.segments:
        return "no round yet"
    has_delta = any(file.layer == Layer.DELTA for file in manifest.tables.webpage)
    return manifest.segments[-1].stage.value + " with a delta" * has_delta


def audit(folder: str, web: Web, expected: set[str], kills: list[float]) -> int:
    """Returns how many requests were made again."""
    rows = [json.loads(line) for line in subprocess.check_output([CRAWLTUNE, "export", "--dir", folder]).splitlines()]
    _require(
        Counter(row["url"] for row in rows if row["text"]) == Counter(expected), "The export lacks or repeats pages."
    )
    stored = Counter[str]()
    files = open_files(folder)
    warcs = (f"segments/{name}/warc" for name in files.names("segments"))
    for path in (f"{each}/{name}" for each in warcs for name in files.names(each) if name.endswith(".warc.gz")):
        with files.open(path) as file:
            records = ArchiveIterator(file, check_digests="raise")
            stored.update(
                r.rec_headers["WARC-Target-URI"] for r in records if r.rec_type == "response" and r.raw_stream.read()
            )
    _require(stored == Counter(expected), "The WARC files lack or repeat pages.")
    checked = subprocess.run([CRAWLTUNE, "verify", "--dir", folder], capture_output=True, text=True)
    _require(not checked.returncode, checked.stdout + checked.stderr)
    hits = subprocess.check_output(
        [CRAWLTUNE, "search", "article", "--dir", folder, "--json", "--limit", "999"], stderr=subprocess.DEVNULL
    )
    _require(
        Counter(json.loads(hit)["url"] for hit in hits.splitlines()) == Counter(expected), "The index is not whole."
    )
    for host in {hit.host for hit in web.log}:
        _require(min(web.gaps(host)) >= DELAY, f"{host} had a gap of {min(web.gaps(host)):.4f} s.")
    pages = [hit for hit in web.log if hit.path != "/robots.txt"]
    last = {(hit.host, hit.path): hit for hit in pages}
    unsynced = 1 if files.local_path("") else 1 + SYNC_SECONDS
    for hit in (repeated := [hit for hit in pages if last[hit.host, hit.path] is not hit]):
        _require(
            any(-1 <= kill - hit.end <= unsynced for kill in kills),
            f"{hit.path} was asked for again, though no kill was near.",
        )
    return len(repeated)


def one_crawl(
    chance: random.Random, longest: float, most_kills: int, stages: Counter[str], root: str
) -> tuple[int, int, float]:
    """The kills that it took, the requests made again, and the seconds of the last start."""
    sites, kills, groups = wide_sites(HOSTS, PAGES), [], []
    with serve(sites) as web, tempfile.TemporaryDirectory(prefix="crawltune-soak-") as scratch:
        folder = f"{root or scratch}/{Path(scratch).name}"
        command = [
            CRAWLTUNE,
            "crawl",
            write_seeds(scratch, web, sites),
            "--dir",
            folder,
            "--top-n",
            str(TOP_N),
            "--index",
        ]
        command += ["-D", f"fetcher.server.delay={DELAY}", "-D", "storage.grace.period=0", *AS_IF_LARGE]
        while True:
            start = time.monotonic()
            with Path(scratch, "log").open("w") as log, subprocess.Popen(command, stderr=log, process_group=0) as crawl:
                groups.append(crawl.pid)
                with suppress(subprocess.TimeoutExpired):
                    most = longest if chance.random() < 0.1 else longest / 2  # mostly soon, yet no step is out of reach
                    crawl.wait(chance.uniform(0.05, most) if len(kills) < most_kills else None)
                    break
                (os.killpg if chance.random() < 0.5 else os.kill)(crawl.pid, signal.SIGKILL)
                kills.append(time.monotonic())
            stages[_stage(folder)] += 1
        seconds = time.monotonic() - start
        _require(not crawl.returncode, Path(scratch, "log").read_text())
        time.sleep(max(0.0, max(kills, default=0) + ORPHAN_SECONDS - time.monotonic()))
        _require(not (left := [pid for group in groups for pid in _survivors(group)]), f"Processes are left: {left}")
        expected = {web.url(path, host) for host in sites for path in wide_paths(PAGES)}
        return len(kills), audit(folder, web, expected, kills), seconds


def soak(kills: int, seed: int, root: str = "") -> str:
    chance, stages = random.Random(seed), Counter[str]()
    done = repeated = crawls = 0
    whole = one_crawl(chance, 0, 0, stages, root)[2]
    while done < kills:
        made, again, _ = one_crawl(chance, 0.7 * whole, kills - done, stages, root)
        done, repeated, crawls = done + made, repeated + again, crawls + 1
    where = ", ".join(f"{count} at {stage}" for stage, count in stages.most_common())
    return f"{done} kills in {crawls} crawls ({where}): nothing was lost, and {repeated} requests were made again."


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--s3", action="store_true", help="keep the crawls on a MinIO that it starts")
    options = parser.parse_args()
    try:
        with minio() if options.s3 else nullcontext({}) as variables:
            os.environ.update(variables)
            print(soak(options.kills, options.seed, f"s3://{BUCKET}" if options.s3 else ""))
    except BenchmarkError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
