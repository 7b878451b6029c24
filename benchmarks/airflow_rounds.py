"""What Airflow adds to a round, under a real scheduler, and how long the DAG files take to parse.

A chain of pages makes each round one page. The same crawl from the command line gives the time without Airflow.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from datetime import datetime
from itertools import pairwise
from pathlib import Path

from benchmarks.measure import CRAWLTUNE, median_with_range, time_command
from dev.airflow_client import Client
from dev.airflow_server import running
from dev.dag_runner import ROOT
from dev.web import page, serve

# Airflow's DAG processor has loaded the SDK before it reads a file.
PARSE = "import airflow.sdk, runpy, sys, time; t = time.time(); runpy.run_path(sys.argv[1]); print(time.time() - t)"
DEFAULTS = {
    "preload": {"AIRFLOW__CRAWLTUNE__PRELOAD": "False"},
    "waits": {"AIRFLOW__SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": "1", "AIRFLOW__WORKERS__MIN_HEARTBEAT_INTERVAL": "5"},
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.airflow_rounds", description=__doc__)
    parser.add_argument("--depth", type=int, default=12)
    parser.add_argument("--port", type=int, default=18080)
    parser.add_argument("--database", help="a PostgreSQL URL; else SQLite")
    parser.add_argument("--without", nargs="+", choices=DEFAULTS, default=[], help="settings of `make airflow` to undo")
    options = parser.parse_args()
    undone = {name: value for group in options.without for name, value in DEFAULTS[group].items()}
    site = {f"/{n}": page(str(n), f"/{n + 1}") for n in range(options.depth)}
    with serve({"127.0.0.1": site}) as web, tempfile.TemporaryDirectory() as folder:
        command = [CRAWLTUNE, "crawl", web.url("/0"), "--dir", f"{folder}/plain", "--depth", str(options.depth)]
        plain = time_command([*command, "-D", "fetcher.server.delay=0"])
        without = statistics.median(b.start - a.start for a, b in pairwise(web.log[1:]))
        with running(Path(folder, "home"), options.port, options.database, CRAWLTUNE_ROOT=folder, **undone) as airflow:
            api = Client(airflow)
            run = api.trigger("crawl", seeds=[web.url("/0")], depth=options.depth, delay=0)
            if api.end_of("crawl", run) != "success":
                sys.exit("The crawl failed.")
            starts = [datetime.fromisoformat(each["start_date"]) for each in api.runs("crawl_round")]
        added = [(after - before).total_seconds() - without for before, after in pairwise(starts)]
        print(f"Without Airflow: {without:.2f} s a round, and {plain.seconds:.1f} s for the whole command")
        print(f"Airflow adds {median_with_range(added, 1)} s to a round")
        for path in sorted((ROOT / "dags").glob("*.py")):
            parse = [sys.executable, "-c", PARSE, path]
            times = (float(subprocess.check_output(parse, env=airflow.env).split()[-1]) for _ in range(3))
            print(f"{path.name} parses in {median_with_range(times)} s")


if __name__ == "__main__":
    main()
