"""The package works away from the checkout, with only the dependencies that it declares."""

import subprocess
import sys

import pytest

from tests.installing import ROOT, crawl_from


@pytest.mark.slow
def test_a_crawl_from_an_empty_environment(tmp_path):
    """With the newest libraries. Airflow's tests install a wheel, with older ones."""
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)
    subprocess.run([tmp_path / "env/bin/pip", "install", "--quiet", "--no-compile", f"git+{ROOT.as_uri()}"], check=True)
    crawl_from(tmp_path)
