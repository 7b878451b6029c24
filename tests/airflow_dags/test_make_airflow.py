"""Airflow as `make airflow` starts it."""

import pytest

from benchmarks.backfills import trials
from dev.airflow_server import PRIVATE, SQLITE
from tests.crawling import wait_until

pytestmark = [pytest.mark.services, pytest.mark.timeout(900)]


@pytest.mark.parametrize(("database", "kind"), [(SQLITE, "sqlite"), (PRIVATE, "postgresql")])
def test_a_backfill_beside_a_crawl_ends_green_and_a_daemon_that_ends_is_restarted(database, kind):
    ((airflow, states),) = ((airflow, states + restarted(airflow)) for airflow, states in trials(database, 1))
    assert airflow.env["AIRFLOW__DATABASE__SQL_ALCHEMY_CONN"].startswith(kind)
    assert states == ["success"] * 4 + [None]


def restarted(airflow):
    """The exit status of the scheduler that follows a killed one, which is None while it runs."""
    (old := airflow.daemons[-1]).kill()
    wait_until(lambda: airflow.daemons[-1] is not old)
    return [airflow.daemons[-1].poll()]
