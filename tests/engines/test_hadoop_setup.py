"""How the Hadoop engine finds a cluster and words a job. None of this needs one."""

import os
import subprocess
import sys

import pytest

from crawltune.engines.contract import REDUCES
from crawltune.engines.hadoop import HadoopEngine, HadoopOptions
from crawltune.engines.hadoop.archive import task_distributions
from crawltune.engines.hadoop.installation import streaming_command
from crawltune.engines.hadoop.streaming import job_settings
from crawltune.engines.hadoop.yarn import web_addresses
from crawltune.errors import BadInputError, CrawlError
from crawltune.storage.fs import open_files
from crawltune.storage.fs.hdfs.hadoop_conf import HadoopConf
from tests.engines import driver, jobs
from tests.hadoop_cluster import write_site

JAR = "share/hadoop/tools/lib/hadoop-streaming-3.4.2.jar"


def touch(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o755)


@pytest.fixture
def home(tmp_path, monkeypatch, dead_address):
    """Has the files of a Hadoop client, all empty: they are looked for and never run."""
    touch(tmp_path / JAR)
    touch(tmp_path / "jdk/bin/java")
    write_site(tmp_path / "etc/hadoop/yarn-site.xml", {"yarn.resourcemanager.webapp.address": dead_address})
    monkeypatch.setenv("HADOOP_HOME", str(tmp_path))
    monkeypatch.setenv("JAVA_HOME", str(tmp_path / "jdk"))
    monkeypatch.delenv("HADOOP_CONF_DIR", raising=False)
    return tmp_path


def test_no_hadoop_home(home, monkeypatch):
    monkeypatch.delenv("HADOOP_HOME")
    with pytest.raises(BadInputError, match="needs HADOOP_HOME"):
        HadoopEngine()


@pytest.mark.parametrize(("missing", "remedy"), [("jdk/bin/java", "JAVA_HOME"), (JAR, "hadoop.streaming.jar")])
def test_a_missing_part_names_the_remedy(home, missing, remedy):
    (home / missing).unlink()
    with pytest.raises(BadInputError, match=remedy):
        HadoopEngine()


def test_an_unreachable_resource_manager(home, dead_address):
    with pytest.raises(CrawlError, match=f"{dead_address}: Connection refused.*yarn.resourcemanager.webapp.address"):
        HadoopEngine()


def test_hadoops_own_script_is_preferred(home):
    touch(home / "bin/hadoop")
    assert streaming_command("") == [str(home / "bin/hadoop"), "jar", str(home / JAR)]


def test_every_resource_manager_is_found(home):
    settings = {
        "yarn.resourcemanager.ha.enabled": "true",
        "yarn.resourcemanager.ha.rm-ids": "one,two",
        "yarn.resourcemanager.hostname.one": "a.example",
        "yarn.resourcemanager.webapp.address.two": "b.example:1",
    }
    write_site(home / "etc/hadoop/yarn-site.xml", settings)
    assert web_addresses(HadoopConf()) == ["http://a.example:8088", "http://b.example:1"]


def test_conf_passes_through_but_cannot_undo_exclusiveness(home):
    risky = ["mapreduce.map.speculative", "mapreduce.job.ubertask.enable"]
    conf = {**dict.fromkeys(risky, True), "yarn.x": 0.5, "job.combine": True, "mapreduce.job.tags": "mine", REDUCES: 3}

    def settings(job):
        submission = jobs.submission(job, open_files(str(home)), [{}], conf=conf)
        return job_settings(submission, HadoopOptions(), HadoopConf(), ["ours"])

    names = [*risky, REDUCES, "yarn.x", "mapreduce.job.tags", "job.combine"]
    assert [settings(jobs.SUM).get(name) for name in names] == ["true", "true", "3", "0.5", "ours,mine", None]
    assert [settings(jobs.WRITE).get(name) for name in names] == ["false", "false", "0", "0.5", "ours,mine", None]


def test_the_submitting_client_dies_with_a_killed_driver(tmp_path):
    script = (
        "from crawltune.engines.hadoop.installation import Client\n"
        "Client(['sh', '-c', 'echo $$ > draft; mv draft pid; exec sleep 60'], 'ann').wait(60)"
    )
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path) as process:
        driver.wait_for((tmp_path / "pid").exists)
        pid = int((tmp_path / "pid").read_text())
        os.kill(pid, 0)
        process.kill()
    driver.wait_for(lambda: not driver.alive(pid), seconds=5)


def test_the_archive_leaves_out_what_tasks_do_not_import():
    names = set(task_distributions())
    assert {"pyarrow", "requests", "httptools", "aiohappyeyeballs", "turbohtml"} <= names
    assert not names & {"apache-airflow", "sqlalchemy", "pandas", "pytest"}
