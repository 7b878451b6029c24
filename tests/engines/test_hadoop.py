"""What only the Hadoop engine does, on the real cluster."""

import os
import shlex
import shutil
import signal
import subprocess
import threading
import venv
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from crawltune.engines.hadoop import HadoopEngine, HadoopOptions
from crawltune.engines.hadoop.archive import build_and_upload
from crawltune.engines.hadoop.engine import folder_tag
from crawltune.engines.hadoop.yarn import ResourceManager
from crawltune.errors import BadInputError, JobError
from crawltune.storage.fs import open_files
from crawltune.storage.fs.hdfs.hadoop_conf import HadoopConf
from tests.engines import driver, jobs

pytestmark = pytest.mark.services

UBER = {"mapreduce.job.ubertask.enable": True}
ONE_ATTEMPT = {"mapreduce.map.maxattempts": 1}


@pytest.fixture
def files(hdfs_folder):
    files = open_files(hdfs_folder)
    yield files
    HadoopEngine().stop_strays(files, jobs.Watcher())


def applications(files, live):
    return ResourceManager(HadoopConf()).tagged(folder_tag(files), files.where.user, live=live)


def test_settings_act_and_details_come_back(files):
    watcher, conf = jobs.Watcher(), {**UBER, "mapreduce.map.output.compress": True, "job.combine": False}
    result = HadoopEngine(HadoopOptions(queue="crawls")).run(
        jobs.submission(jobs.SUM, files, [{}, {}], {}, conf), watcher
    )
    details, counters = result.details, result.details["counters"]
    assert (details["uberized"], details["slots"], details["cluster"]["nodes"]) == (True, 6, 1)
    assert counters["MAP_OUTPUT_RECORDS"] == counters["REDUCE_INPUT_RECORDS"] == 3200
    assert counters["MAP_OUTPUT_MATERIALIZED_BYTES"] < counters["MAP_OUTPUT_BYTES"] / 10
    for times, report in zip(details["tasks"], result.tasks, strict=True):
        assert (times["kind"], times["index"]) == (report.kind, report.index)
        assert times["seconds"] > report.seconds
        assert 20e6 < report.peak_bytes < 250e6  # Python's own, and not the JVM's
    assert details["tasks"][-1]["reduce_seconds"] > 0
    assert details["application_id"] in watcher.urls[0]
    assert watcher.urls[0] in watcher.messages[0]
    assert ResourceManager(HadoopConf()).application(details["application_id"], "any")["queue"].endswith("crawls")


def test_a_silent_task_outlasts_the_timeout_and_history_is_optional(files, tmp_path, monkeypatch, dead_address):
    site = Path(shutil.copytree(os.environ["HADOOP_CONF_DIR"], tmp_path / "conf"), "mapred-site.xml")
    site.write_text(site.read_text().replace("127.0.0.1:19888", dead_address))
    monkeypatch.setenv("HADOOP_CONF_DIR", str(site.parent))
    # The limit also covers the start of the JVM and of Python, which is slow on a busy machine.
    timeout = {"timeout": 20_000, "timeout.check-interval-ms": 200, "progress-report.interval": 200}
    conf = {**ONE_ATTEMPT, **{f"mapreduce.task.{name}": value for name, value in timeout.items()}}
    # Under another name, the folder is not known to be on the default file system, so Java too uses WebHDFS.
    aliased, watcher = open_files(files.location.replace("127.0.0.1", "localhost")), jobs.Watcher()
    result = HadoopEngine().run(jobs.submission(jobs.HANG, aliased, [{}], {"seconds": 25}, conf), watcher)
    assert (len(result.tasks), watcher.units) == (1, 3)
    assert "counters" not in result.details
    assert f"JobHistory at http://{dead_address}" in watcher.messages[-1]


def test_the_application_of_a_killed_driver_is_ended_before_the_next(files):
    with driver.running("hadoop", files):
        pid = driver.task_pid(files)
    (stray,) = applications(files, live=True)
    assert driver.alive(pid)
    watcher = jobs.Watcher()

    def track(url):
        watcher.stray_lived = driver.alive(pid)
        raise KeyboardInterrupt

    watcher.track = track
    with pytest.raises(KeyboardInterrupt):
        HadoopEngine().run(jobs.submission(jobs.HANG, files, [{}]), watcher)
    assert stray in watcher.messages[0]
    assert not watcher.stray_lived
    assert (len(applications(files, live=False)), applications(files, live=True)) == (2, [])


def test_a_task_dies_with_its_jvm_and_close_kills_the_application(files):
    engine = HadoopEngine()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(engine.run, jobs.submission(jobs.HANG, files, [{}]), jobs.Watcher())
        try:
            pid = driver.task_pid(files)
            os.kill(int(subprocess.check_output(["ps", "-o", "ppid=", "-p", str(pid)])), signal.SIGKILL)
            driver.wait_for(lambda: not driver.alive(pid), seconds=2)
        finally:
            engine.close()
        with pytest.raises(JobError, match="was killed"):
            running.result()
    assert applications(files, live=True) == []


def test_closing_during_submission_leaves_nothing_running(files):
    engine = HadoopEngine()
    closer = threading.Timer(0.8, engine.close)
    closer.start()
    with pytest.raises(JobError, match=r"was (stopped|killed)"):
        engine.run(jobs.submission(jobs.HANG, files, [{}]), jobs.Watcher())
    closer.join()
    assert applications(files, live=True) == []


@pytest.mark.parametrize(("python", "cause"), [("absent", "No such file"), ("bare/bin/python", "No module named")])
def test_a_worker_without_python_or_crawltune_names_the_setting(files, tmp_path, python, cause):
    venv.create(tmp_path / "bare", symlinks=True)
    engine = HadoopEngine(HadoopOptions(python=str(tmp_path / python)))
    with pytest.raises(JobError, match=rf"(?s){cause}.*Set hadoop\.python "):
        engine.run(jobs.submission(jobs.HANG, files, [{}], conf=ONE_ATTEMPT), jobs.Watcher())


def test_bad_input_names_the_setting(files, tmp_path):
    submission = jobs.submission(jobs.HANG, files, [{}])
    with pytest.raises(BadInputError, match="folder on HDFS"):
        HadoopEngine().run(replace(submission, files=open_files(str(tmp_path))), jobs.Watcher())
    with pytest.raises(BadInputError, match=r"hadoop\.queue"):
        HadoopEngine(HadoopOptions(queue="absent")).run(submission, jobs.Watcher())
    with pytest.raises(BadInputError, match=r"hadoop\.python\.archive"):
        HadoopEngine(HadoopOptions(python_archive=f"{files.location}/absent.tar.gz")).run(submission, jobs.Watcher())


def test_an_archive_is_uploaded_once_and_is_all_that_a_task_needs(files, tmp_path):
    said = []
    archive = build_and_upload(files, said.append)
    assert build_and_upload(files, said.append) == archive
    assert "already there" in said[-1]
    assert files.names("") == (archive.rpartition("/")[2],)

    # The archive does not hold the tests, so a wrapper adds them to its path.
    wrapper, repository = tmp_path / "python", Path(__file__).parents[2]
    start = f"import sys; sys.path.append({str(repository)!r}); from crawltune.engines.hadoop import task; task.main()"
    wrapper.write_text(f'#!/bin/sh\nshift 3\nexec crawltune-python/bin/python -c {shlex.quote(start)} "$@"\n')
    wrapper.chmod(0o755)
    engine = HadoopEngine(HadoopOptions(python=str(wrapper), python_archive=archive))
    (output,) = engine.run(jobs.submission(jobs.LOCATE, files, [{}], conf=ONE_ATTEMPT), jobs.Watcher()).outputs
    assert [place for place in output["places"] if files.names("")[0] not in place] == []

    # Without the wrapper, the archive's own Python gets as far as looking for the job.
    engine = HadoopEngine(HadoopOptions(python_archive=archive))
    with pytest.raises(JobError, match=r"(?s)in find_job.*No module named 'tests'"):
        engine.run(jobs.submission(jobs.LOCATE, files, [{}], conf={**UBER, **ONE_ATTEMPT}), jobs.Watcher())
