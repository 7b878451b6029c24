"""Fixtures for the tests that need the one-node Hadoop of dev/hadoop."""

import fcntl
import os
import pwd
import shlex
import socket
import subprocess
import sys
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from crawltune.storage.fs import open_files

ROOT = Path(__file__).parents[1]
STATE = ROOT / ".hadoop"


def _cluster(action):
    done = subprocess.run([sys.executable, ROOT / "dev/hadoop/cluster.py", action], capture_output=True, text=True)
    if done.returncode:
        pytest.fail(f"Hadoop did not go {action}:\n{done.stdout}{done.stderr}", pytrace=False)
    return done.stdout


@contextmanager
def _shared_cluster():
    """If one process of a test run starts the cluster, the last to leave stops it."""
    STATE.mkdir(exist_ok=True)
    namenode, started = STATE / "pids/namenode.pid", STATE / "started-by-tests"
    with (STATE / "users").open("w") as users:
        fcntl.flock(users, fcntl.LOCK_SH)
        if "Starting the NameNode" in _cluster("up"):  # which starts only what is not running
            started.write_text(namenode.read_text())
        yield
        fcntl.flock(users, fcntl.LOCK_UN)
        with suppress(BlockingIOError, FileNotFoundError):
            fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if started.read_text() == namenode.read_text():
                _cluster("down")


@pytest.fixture(scope="session")
def hadoop():
    """The variables of .hadoop/env, which are in the environment too. A cluster that was up is left up."""
    with _shared_cluster(), pytest.MonkeyPatch.context() as patch:
        words = shlex.split((STATE / "env").read_text())
        variables = dict(word.split("=", 1) for word in words if word != "export")
        for name, value in variables.items():
            patch.setenv(name, value)
        patch.setenv("HADOOP_USER_NAME", pwd.getpwuid(os.getuid()).pw_name)
        yield variables


@pytest.fixture
def hdfs_folder(hadoop):
    """The URL of a folder that does not exist yet, and is deleted afterwards."""
    name = f"test-{uuid.uuid4().hex[:12]}"
    parent = open_files(hadoop["CRAWLTUNE_HDFS"])
    yield f"{hadoop['CRAWLTUNE_HDFS']}/{name}"
    parent.delete(name)


@pytest.fixture
def dead_address():
    """A loopback host:port that is held for the test, and refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


def write_site(path, settings):
    properties = "".join(f"<property><name>{k}</name><value>{v}</value></property>" for k, v in settings.items())
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"<configuration>{properties}</configuration>")
