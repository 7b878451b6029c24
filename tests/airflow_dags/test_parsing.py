import subprocess
import sys

import pytest

from dev.dag_runner import ROOT, environment

PARSE = """
import pathlib, runpy, sys
import airflow.sdk

def refuse(event, arguments):
    assert event not in ("socket.connect", "socket.getaddrinfo", "sqlite3.connect"), event

sys.addaudithook(refuse)
for path in pathlib.Path("dags").glob("*.py"):
    runpy.run_path(str(path.absolute()))
print(sorted({"pyarrow", "httptools", "optuna", "duckdb", "psycopg2"} & sys.modules.keys()))
"""


@pytest.mark.slow
def test_dag_files_touch_no_database_or_network_and_load_no_crawler(tmp_path):
    output = subprocess.check_output([sys.executable, "-c", PARSE], cwd=ROOT, env=environment(tmp_path), text=True)
    assert output.splitlines()[-1] == "[]"


PRELOAD = """
import os, sys
from crawltune.airflow.plugin import CrawltunePlugin

for command, is_asked in (("scheduler", "False"), ("api-server", "True"), ("scheduler", "True")):
    sys.argv, os.environ["AIRFLOW__CRAWLTUNE__PRELOAD"] = ["airflow", command], is_asked
    CrawltunePlugin().on_load()
    print("pyarrow" in sys.modules)
"""


@pytest.mark.slow
def test_only_a_scheduler_that_is_asked_to_loads_the_crawler(tmp_path):
    output = subprocess.check_output([sys.executable, "-c", PRELOAD], cwd=ROOT, env=environment(tmp_path), text=True)
    assert output.split()[-3:] == ["False", "False", "True"]
