"""For the tests that install the package, into the folder `env` of a folder of their own."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from dev.web import page, serve

ROOT = Path(__file__).parents[1]
SETS = ROOT.parent / "shared" / "conformance"


def constraints(version):
    """Airflow's own, which lie outside the repository."""
    if not (path := SETS / f"airflow-{version}-constraints.txt").exists():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{path.name} is not in ../shared/conformance")
    return path


def call(folder, program, *arguments, **variables):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | variables
    return subprocess.check_output([folder / "env/bin" / program, *arguments], cwd=folder, env=env, text=True)


def titles(folder, *options):
    return sorted(json.loads(line)["title"] for line in call(folder, "crawltune", "export", *options).splitlines())


def crawl_from(folder):
    with serve({"127.0.0.1": {"/": page("Home", "/a"), "/a": page("A")}}) as web:
        call(folder, "crawltune", "crawl", web.url(), "-D", "fetcher.server.delay=0")
    assert titles(folder) == ["A", "Home"]
    assert (folder / "crawls/crawl/metadata.db").exists()
