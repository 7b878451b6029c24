"""Real index servers on loopback. The first use installs each into .services/, from conda-forge and with Maven."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import requests

from dev.postgres import free_port
from tests.crawling import wait_until

ROOT = Path(__file__).parents[1]
SERVICES = ROOT / ".services"


def _install(command, needs):
    if not shutil.which(command[0]):
        pytest.fail(f"{command[0]} is not installed; it fetches {needs}")
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        pytest.fail(f"Cannot fetch {needs}:\n{(done.stdout + done.stderr)[-3000:]}")


@contextmanager
def _serving(command, home, probe, **options):
    def is_up():
        assert server.poll() is None, Path(home, "log").read_text()[-3000:]
        with suppress(requests.ConnectionError):
            return requests.get(probe).ok

    with (
        open(f"{home}/log", "w") as log,
        subprocess.Popen(command, stdout=log, stderr=log, cwd=home, **options) as server,
    ):
        try:
            wait_until(is_up, 240)
            yield
        finally:
            server.kill()


@pytest.fixture(scope="module")
def opensearch():
    prefix, port = SERVICES / "opensearch", free_port()
    if not prefix.exists():
        _install(["micromamba", "create", "-y", "-q", "-p", prefix, "-c", "conda-forge", "opensearch"], "OpenSearch")
    install = prefix / "libexec/opensearch"
    (install / "plugins").mkdir(exist_ok=True)
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as home:
        shutil.copytree(install / "config", f"{home}/config")
        Path(home, "logs").mkdir()
        Path(home, "config/jvm.options").write_text("-Xms512m\n-Xmx512m\n-XX:TieredStopAtLevel=1\n" + _needed(install))
        for path in [Path(home), *Path(home).rglob("*")] if user else ():
            shutil.chown(path, user)
        values = {"discovery.type": "single-node", "network.host": "127.0.0.1", "http.port": port}
        values |= {"transport.port": free_port(), "path.data": f"{home}/data", "path.logs": f"{home}/logs"}
        values |= {"cluster.routing.allocation.disk.threshold_enabled": "false"}
        command = [install / "bin/opensearch", *(f"-E{name}={value}" for name, value in values.items())]
        env = os.environ | {"OPENSEARCH_PATH_CONF": f"{home}/config", "OPENSEARCH_JAVA_HOME": str(prefix / "lib/jvm")}
        url = f"http://127.0.0.1:{port}"
        with _serving(command, home, f"{url}/_cluster/health?wait_for_status=yellow", user=user, env=env):
            yield url


def _needed(install):
    """Its own JVM options, without those that write into its install folder or size the heap."""
    lines = (install / "config/jvm.options").read_text().splitlines()
    return "\n".join(line for line in lines if not line.startswith("-Xm") and "logs/" not in line)


@pytest.fixture(scope="module")
def solr():
    """The URL of an empty core with the dynamic fields of Solr's default schema."""
    jars, port = SERVICES / "solr", free_port()
    if not jars.exists():
        goal = ["dependency:copy-dependencies", f"-DoutputDirectory={jars}"]
        _install(["mvn", "-q", "-B", "-f", ROOT / "dev/solr/pom.xml", *goal], "Solr")
    with tempfile.TemporaryDirectory() as home:
        shutil.copytree(ROOT / "dev/solr/home", home, dirs_exist_ok=True)
        command = ["java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-cp", f"{jars}/*", ROOT / "dev/solr/Serve.java"]
        url = f"http://127.0.0.1:{port}/solr/pages"
        with _serving([*command, home, str(port)], home, f"{url}/select?q=*:*"):
            yield url
