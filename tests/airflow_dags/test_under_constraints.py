"""Installs the wheel under Airflow's constraints, as a managed service does, and follows docs/airflow-install.md."""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
from base64 import b64encode
from contextlib import closing
from types import SimpleNamespace

import pytest

from dev.airflow_client import Client
from dev.airflow_server import running
from dev.postgres import free_port
from dev.web import Response, page, serve
from tests.archives import everything_stored
from tests.crawling import wait_until
from tests.installing import ROOT, call, constraints, crawl_from, titles
from tests.test_docker import health_check

VERSION = os.environ.get("TEST_AIRFLOW_VERSION", "3.3.1")
EXTRAS = "airflow,s3,mysql" + ",notify" * (VERSION != "3.2.1")
MANUAL = (ROOT / "docs/airflow-install.md").read_text()
SECRET = "sesame-7f3a"
BASIC = b64encode(f"reader:{SECRET}".encode()).decode()

pytestmark = [pytest.mark.services, pytest.mark.timeout(1200)]


def shown(language):
    return re.search(rf"```{language}\n(.*?)```", MANUAL, re.DOTALL)[1]


def python_of_the_constraints():
    """They are for Python 3.12. The variable is for pyenv."""
    ask = ["python3.12", "-c", "import ensurepip, sys; print(sys.executable)"]
    if shutil.which(ask[0]):
        found = subprocess.run(ask, env=os.environ | {"PYENV_VERSION": "3.12"}, capture_output=True, text=True)
        if found.returncode == 0:
            return found.stdout.strip()
    if not (python := ROOT / ".services/python/bin/python3.12").exists():
        create = ["micromamba", "create", "-y", "-q", "-p", python.parents[1], "-c", "conda-forge", "python=3.12"]
        subprocess.run(create, check=True)
    return python


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """First without Airflow, which the package must not need."""
    install = ["install", "--quiet", "--no-compile", "-c", constraints(VERSION)]
    folder = tmp_path_factory.mktemp("installed")
    subprocess.run([python_of_the_constraints(), "-m", "venv", folder / "env"], check=True)
    call(folder, "pip", "wheel", "--quiet", "--no-deps", ROOT)
    (wheel,) = folder.glob("*.whl")
    call(folder, "pip", *install, wheel)
    assert not (folder / "env/bin/airflow").exists()
    crawl_from(folder)
    call(folder, "pip", *install, f"apache-airflow=={VERSION}", f"{wheel}[{EXTRAS}]")
    yield folder
    shutil.rmtree(folder / "env")  # which may lie in memory


def members_only(request):
    if request.headers.get("authorization") != f"Basic {BASIC}":
        return Response(status=401)
    return page("Intranet") if request.path == "/" else None


@pytest.fixture(scope="module")
def web():
    with serve({"127.0.0.1": members_only}) as web:
        yield web


@pytest.fixture(scope="module")
def airflow(installed, web):
    """It has one DAG file, no plugins folder, no CRAWLTUNE_ variable, and a secrets backend."""
    (installed / "dags/crawls").mkdir(parents=True)
    (installed / "dags/crawltune_dags.py").write_text(shown("python"))
    definition = shown("toml").replace("https://intranet.example.org/", web.url())
    (installed / "dags/crawls/intranet.toml").write_text(f"rounds = 1\n{definition}engine.local.workers = 1\n")
    site = json.loads(shown("json")) | {"host": web.url(), "password": SECRET}
    (secrets := installed / "connections.json").write_text(json.dumps({"intranet": site}))
    (home := installed / "home").mkdir()
    (home / "airflow.cfg").write_text(
        shown("ini").replace("/data/crawls", str(installed / "shared"))
        + f"sync_url_cmd = echo sqlite:///{installed}/pages.db\n"
        + "[secrets]\nbackend = airflow.secrets.local_filesystem.LocalFilesystemBackend\n"
        + f"backend_kwargs = {json.dumps({'connections_file_path': str(secrets)})}\n"
    )
    variables = {"CRAWLTUNE_ROOT": "", "PYTHONPATH": "", "PYTHONDONTWRITEBYTECODE": ""}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "executable", str(installed / "env/bin/python"))
        with running(home, free_port(), project=installed, **variables) as airflow:
            yield airflow


def listed(installed, airflow, *command, **variables):
    said = call(installed, "airflow", *command, "-o", "json", **airflow.env | variables)
    assert "crawltune" not in "".join(said.splitlines()[:-1]).lower()  # in a warning
    return json.loads(said.splitlines()[-1])


def test_a_definition_is_crawled_with_a_login_from_the_secrets_backend(installed, airflow):
    client = Client(airflow)
    client.call("PATCH", "dags", "recrawl_intranet", body={"is_paused": False})
    (run,) = wait_until(lambda: client.runs("recrawl_intranet"), 120, pause=1)
    assert client.end_of("recrawl_intranet", run["dag_run_id"]) == "success"
    assert titles(installed, "--dir", "shared/intranet") == ["Intranet"]
    with closing(sqlite3.connect(installed / "pages.db")) as synced:
        assert synced.execute("SELECT title FROM crawl_pages").fetchall() == [("Intranet",)]
    assert "intranet" in client.http.get(f"{airflow.url}/crawltune/").text
    assert client.http.get(f"{airflow.url}/crawltune/crawls/intranet").ok
    kept = b"".join(everything_stored(SimpleNamespace(location=installed / each)) for each in ("shared", "home"))
    assert [each for each in (SECRET, BASIC) if each.encode() in kept] == []
    assert health_check(airflow.url).returncode == 0


def test_airflow_knows_the_provider(installed, airflow):
    assert "crawltune" in [each["package_name"] for each in listed(installed, airflow, "providers", "list")]
    client = Client(airflow)
    (form,) = (
        each
        for each in client.http.get(f"{airflow.url}/ui/connections/hook_meta").json()
        if each["connection_type"] == "crawltune"
    )
    assert form["standard_fields"]["host"]["title"] == "Site"
    assert form["extra_fields"]["token"]["schema"]["format"] == "password"
    extra = json.dumps({"token": SECRET, "secret_headers": {"X-Team": SECRET}, "secret_fields": {"pin": SECRET}})
    added = {"connection_id": "shown", "conn_type": "crawltune", "extra": extra}
    assert SECRET not in str(client.call("POST", "connections", body=added))


@pytest.mark.parametrize(("folder", "source"), [("absent", "crawltune=="), (ROOT / "plugins", "$PLUGINS_FOLDER")])
def test_the_plugin_is_loaded_once(installed, airflow, folder, source):
    plugins = listed(installed, airflow, "plugins", AIRFLOW__CORE__PLUGINS_FOLDER=str(folder))
    (ours,) = (each for each in plugins if each["name"] == "crawltune")
    assert ours["source"].startswith(source)
