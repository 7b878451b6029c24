"""Airflow as `make airflow` starts it."""

import tempfile
from pathlib import Path

import psutil
import pytest

from benchmarks.backfills import trials
from dev.airflow_client import Client
from dev.airflow_server import PRIVATE, SQLITE, running
from dev.postgres import free_port
from tests.crawling import wait_until

pytestmark = [pytest.mark.services, pytest.mark.timeout(900)]


@pytest.mark.parametrize(
    ("database", "kind"), [(SQLITE, "sqlite"), pytest.param(PRIVATE, "postgresql", marks=pytest.mark.trial)]
)
def test_a_backfill_beside_a_crawl_ends_green_and_a_daemon_that_ends_is_restarted(database, kind):
    ((airflow, states),) = ((airflow, states + restarted(airflow)) for airflow, states in trials(database, 1))
    assert airflow.env["AIRFLOW__DATABASE__SQL_ALCHEMY_CONN"].startswith(kind)
    assert states == ["success"] * 4 + [None]


def test_it_starts_on_a_postgresql_of_its_own():
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch).chmod(0o755)  # PostgreSQL may run as another user
        with running(Path(scratch, "home"), free_port(), PRIVATE) as airflow:
            assert airflow.env["AIRFLOW__DATABASE__SQL_ALCHEMY_CONN"].startswith("postgresql")
            assert {"crawl", "crawl_round"} <= {each["dag_id"] for each in Client(airflow).call("GET", "dags")["dags"]}
            assert Client(airflow).call("GET", "monitor", "health")["triggerer"]["status"] == "healthy"
            assert listened_on(airflow) == {"127.0.0.1"}
            assert restarted(airflow) == [None]


def listened_on(airflow):
    daemons = [psutil.Process(each.pid) for each in airflow.daemons]
    own = {process.pid for daemon in daemons for process in (daemon, *daemon.children(recursive=True))}
    return {each.laddr.ip for each in psutil.net_connections() if each.status == "LISTEN" and each.pid in own}


def restarted(airflow):
    """The exit status of the scheduler that follows a killed one, which is None while it runs."""
    (old := airflow.daemons[-1]).kill()
    wait_until(lambda: airflow.daemons[-1] is not old)
    return [airflow.daemons[-1].poll()]
