"""Checks the manual's links, and runs the tutorial and the guides' `console` examples against the tutorial's shop."""

import os
import re
import shlex
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from tests.crawling import wait_until

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = sorted([*ROOT.glob("*.md"), *DOCS.glob("*.md")])
TUTORIAL = DOCS / "tutorial.md"
OUTAGE = "## Outages"  # the one example that needs the server stopped


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def blocks(language, text):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page))
    assert [link for link in links if not resolves(link, page)] == []


def test_the_source_names_only_pages_that_exist():
    sources = "".join(path.read_text() for path in (ROOT / "include").rglob("*.py"))
    assert [name for name in re.findall(r"\bdocs/(\w+\.md)", sources) if not (DOCS / name).exists()] == []


def test_the_readme_links_to_every_page():
    readme = prose(ROOT / "README.md")
    assert [page.name for page in DOCS.glob("*.md") if f"(docs/{page.name})" not in readme] == []


def pattern_of(shown):
    """A line of `...` stands for any lines, and `...` within a line for any text."""
    return "".join(
        r"(?:.*\n)*" if line == "..." else ".*".join(map(re.escape, line.split("..."))) + r"\n"
        for line in shown.splitlines()
    )


class Reader:
    """Types the examples into a shell, with a free port in place of 8000."""

    def __init__(self, folder):
        self.folder = folder
        self.environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]

    def follow(self, text):
        examples = "".join(blocks("console", text)).replace(":8000", f":{self.port}")
        for example in re.split(r"^\$ ", examples, flags=re.MULTILINE)[1:]:
            command, shown = example.split("\n", 1)
            result = subprocess.run(
                ["bash", "-c", f"exec 2>&1; {command}"],
                cwd=self.folder,
                env=self.environment,
                capture_output=True,
                text=True,
            )
            assert re.fullmatch(pattern_of(shown), result.stdout), f"{command}\n{result.stdout}"
            assert result.returncode == (1 if "Error:" in shown else 0), command

    @contextmanager
    def serving(self, command):
        arguments = shlex.split(command.replace("8000", str(self.port)))
        with subprocess.Popen(arguments, cwd=self.folder, env=self.environment) as server:
            try:
                wait_until(self._is_served)
                yield
            finally:
                server.terminate()

    def _is_served(self):
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", self.port)) == 0


@pytest.mark.slow
def test_the_examples_print_what_the_manual_shows(tmp_path):
    reader, tutorial = Reader(tmp_path), TUTORIAL.read_text()
    (server,) = (each for each in blocks("sh", tutorial) if "http.server" in each)
    guides = [page.read_text() for page in PAGES if page != TUTORIAL]
    sections = [section for guide in guides for section in re.split(r"^(?=## )", guide, flags=re.MULTILINE)]
    with reader.serving(server):
        reader.follow(tutorial)
        reader.follow("".join(each for each in sections if not each.startswith(OUTAGE)))
    reader.follow(next(each for each in sections if each.startswith(OUTAGE)))
    assert set(pq.read_table(tmp_path / "prices.parquet")["fields.price"].to_pylist()) == {None, "$19.90", "$12.00"}
