"""The package works away from the checkout, with only the dependencies that it declares."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from dev.web import page, serve

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_crawl_from_an_empty_environment(tmp_path, source):
    def call(program, *arguments):
        return subprocess.check_output([tmp_path / "env/bin" / program, *arguments], cwd=tmp_path)

    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)
    if source == "wheel":
        call("pip", "wheel", "--quiet", "--no-deps", ROOT)
    package = next(tmp_path.glob("*.whl")) if source == "wheel" else f"git+{ROOT.as_uri()}"
    call("pip", "install", "--quiet", "--no-compile", package)
    with serve({"127.0.0.1": {"/": page("Home", "/a"), "/a": page("A")}}) as web:
        call("crawltune", "crawl", web.url(), "-D", "fetcher.server.delay=0")
    assert sorted(json.loads(line)["title"] for line in call("crawltune", "export").splitlines()) == ["A", "Home"]
    assert (tmp_path / "crawls/crawl/metadata.db").exists()
