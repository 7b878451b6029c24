"""The wait for seeds, on a mock of HDFS."""

import asyncio
from datetime import timedelta

import pytest
from airflow.sdk.exceptions import AirflowSensorTimeout, TaskDeferred

from crawltune.airflow import round_dag
from crawltune.storage.fs import open_files
from tests.airflow_dags.test_turns import Airflow, Run
from tests.storage.fs.mock_hdfs import serving

pytestmark = pytest.mark.slow


@pytest.fixture
def hdfs(monkeypatch):
    with serving() as mock:
        monkeypatch.setenv("AIRFLOW_CONN_WEBHDFS_DEFAULT", f"webhdfs://ann@{mock.address}")
        monkeypatch.setenv("CRAWLTUNE_INPUT_FOLDERS", "hdfs:///in")
        (files := open_files(f"webhdfs://{mock.address}/in")).publish("other.txt", b"")
        mock.files["/"] = [0, b""]  # which the provider asks for, to find the active NameNode
        yield files


def test_it_defers_until_the_file_appears_or_its_time_is_up(hdfs):
    sensor = round_dag(wait_for_seeds=timedelta(hours=1)).get_task("wait_for_seeds")
    run = Run("a", Airflow(), seeds=["hdfs:///in/seeds.txt"])
    with pytest.raises(TaskDeferred) as deferred:
        sensor.start(run.context())
    trigger = type(deferred.value.trigger)(**deferred.value.trigger.serialize()[1] | {"earliest": 0})
    assert not trigger.is_over()
    with pytest.raises(TaskDeferred):  # no triggerer is no reason to give up
        sensor.resume_execution("__fail__", {"error": "Trigger timeout"}, run.context())

    run.airflow.xcoms["a", "waiting_since"] -= 3600
    with pytest.raises(AirflowSensorTimeout, match="have not appeared within 3600 s"):
        sensor.wake(run.context())

    hdfs.publish("seeds.txt", b"http://a.test/")
    assert trigger.is_over()
    assert asyncio.run(anext(trigger.run())).payload
    assert sensor.wake(run.context()) is None
