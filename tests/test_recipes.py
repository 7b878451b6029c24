"""Runs docs/recipes.md, with a site on loopback in place of example.org."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from dev.web import page, serve

pytestmark = pytest.mark.slow

TEXT = Path(__file__).parents[1].joinpath("docs/recipes.md").read_text()
RECIPES = dict(section.split("\n", 1) for section in TEXT.split("\n## ")[1:])


@pytest.fixture
def follow(tmp_path):
    """Runs a recipe, and returns the files that it made. The site changes before its second block of commands."""
    site = {
        "/": page("Home"),
        "/manual/howto/": page("How to", "sort", "all.pdf", "/"),
        "/manual/howto/sort": page("Sorting", text="It is easy."),
    }
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}

    def run(title):
        for name, text in re.findall(r"^`([\w.]+)`.*\n\n```\w+\n((?s:.*?))```", RECIPES[title], re.MULTILINE):
            (tmp_path / name).write_text(text)
        for commands in re.findall(r"```sh\n(.*?)```", RECIPES[title], re.DOTALL):
            script = commands.replace("https://example.org/", web.url())
            subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=environment, check=True)
            site["/manual/howto/sort"] = page("Sorting", text="It is hard.")
        return {path.name: path.read_text().replace(web.url(), "/") for path in tmp_path.glob("*.*")}

    with serve({"127.0.0.1": site}) as web:
        yield run


def test_every_recipe_has_a_test():
    assert list(RECIPES) == ["Keep a corpus in a file", "Use rule files"]


def test_a_corpus(follow):
    files = follow("Keep a corpus in a file")
    corpus = {row["url"]: row["markdown"] for row in map(json.loads, files["corpus.jsonl"].splitlines())}
    assert (len(corpus), corpus["/manual/howto/sort"]) == (2, "It is easy.")
    assert "-It is easy.\n+It is hard." in json.loads(files["changes.jsonl"])["diff"]


def test_rule_files(follow):
    verdicts = follow("Use rule files")["verdicts.txt"].splitlines()
    assert [line.split()[:2] for line in verdicts] == [["accepted", "/a/"], ["rejected", "/?view=print"]]
