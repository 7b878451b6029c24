"""One crawl on a disk and on MinIO, in turns. MinIO and the sites share the machine with the crawler."""

import argparse
import os
import tempfile
import uuid

from benchmarks.crawls import write_seeds
from benchmarks.measure import CRAWLTUNE, BenchmarkError, median_with_range, time_command
from crawltune import api
from dev.minio import BUCKET, minio
from dev.web import serve
from dev.web.sites import wide_sites


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.s3", description=__doc__)
    parser.add_argument("--size", type=int, nargs=2, default=(100, 100), metavar=("HOSTS", "PAGES"))
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    hosts, pages = options.size
    times: dict[str, list[float]] = {"disk": [], "MinIO": []}
    sites = wide_sites(hosts, pages)
    with minio() as variables, serve(sites) as web, tempfile.TemporaryDirectory() as scratch:
        os.environ.update(variables, XDG_STATE_HOME=scratch)
        seeds = write_seeds(scratch, web, sites)
        for _ in range(options.runs):
            for name, root in (("disk", scratch), ("MinIO", f"s3://{BUCKET}")):
                folder = f"{root}/{uuid.uuid4().hex}"
                command = [CRAWLTUNE, "crawl", seeds, "--dir", folder, "-D", "fetcher.server.delay=0"]
                times[name].append(time_command(command).seconds)
                statuses = api.read(folder).pages(fields=["status"]).read_all()["status"].to_pylist()
                if statuses.count("fetched") != hosts * pages:
                    raise BenchmarkError(f"The crawl on {name} has {statuses.count('fetched')} pages.")
    print(f"{hosts * pages:,} pages, in seconds; median (range) of {options.runs}")
    for name, runs in times.items():
        print(f"{name:<18}{median_with_range(runs)}")
    print(f"{'MinIO over disk':<18}{median_with_range(b / a for a, b in zip(*times.values(), strict=True))}")


if __name__ == "__main__":
    main()
