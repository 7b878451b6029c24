"""How often a backfill beside a running crawl ends green, under Airflow as `make airflow` starts it."""

import argparse
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from dev.airflow_client import Client
from dev.airflow_server import PRIVATE, SQLITE, Airflow, running
from dev.dag_runner import ROOT
from dev.postgres import free_port
from dev.web import Web, page, serve

BACKFILLED, RUNNING = "127.41.0.1", "127.41.0.2"
INTERVALS = 3
_TODAY = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)


def _trial(api: Client, web: Web, number: int) -> list[str]:
    """The state in which each run ends."""
    seeds = [web.url(f"/{number}/{n}", RUNNING) for n in range(60)]
    crawl = api.trigger("crawl", crawl_id=f"running{number}", seeds=seeds, delay=0.5)
    dag = f"recrawl_past{number}"
    api.call("PATCH", "dags", dag, body={"is_paused": False})
    dates = {"from_date": _TODAY - timedelta(5 + INTERVALS), "to_date": _TODAY - timedelta(6)}
    api.call("POST", "backfills", body={"dag_id": dag} | {name: day.isoformat() for name, day in dates.items()})
    states = [api.end_of(dag, run["dag_run_id"]) for run in api.runs(dag, "backfill")]
    return [*states, api.end_of("crawl", crawl)]


def trials(database: str, count: int) -> Iterator[tuple[Airflow, list[str]]]:
    sites = dict.fromkeys((BACKFILLED, RUNNING), lambda request: page(request.path))
    with tempfile.TemporaryDirectory(prefix="crawltune-backfills-") as scratch, serve(sites) as web:
        (project := Path(scratch)).chmod(0o755)  # PostgreSQL may run as another user
        for name in ("dags", "plugins"):
            shutil.copytree(ROOT / name, project / name)
        (definitions := project / "include/crawls").mkdir(parents=True)
        for number in range(count):
            lines = [f"seeds = {[web.url(f'/{number}', BACKFILLED)]}", 'schedule = "@daily"']
            lines.append(f"end_date = {_TODAY - timedelta(4):%Y-%m-%d}\nstart_date = {_TODAY - timedelta(20):%Y-%m-%d}")
            (definitions / f"past{number}.toml").write_text("\n".join(lines))
        with running(project / "home", free_port(), database, project, CRAWLTUNE_ROOT=f"{scratch}/crawls") as airflow:
            for number in range(count):
                yield airflow, _trial(Client(airflow), web, number)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.backfills", description=__doc__)
    parser.add_argument("--database", choices=(PRIVATE, SQLITE), default=PRIVATE)
    parser.add_argument("--runs", type=int, default=10)
    options = parser.parse_args()
    green = 0
    for airflow, states in trials(options.database, options.runs):
        green += states == ["success"] * (INTERVALS + 1)
        kind = airflow.env["AIRFLOW__DATABASE__SQL_ALCHEMY_CONN"].partition(":")[0]
        print(time.strftime("%T"), kind, *states, file=sys.stderr)
    print(f"{green} of {options.runs} ended green")


if __name__ == "__main__":
    main()
