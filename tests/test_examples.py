"""Runs the examples of the pages on plug-ins, JSON and Python, with a site on loopback in place of example.org."""

import json
import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from dev.web import Response, page, serve

pytestmark = pytest.mark.slow

DOCS = Path(__file__).parents[1] / "docs"


def follow(name, site, folder, kind="sh"):
    """Saves the page's files, and runs its commands. Returns what they print, with paths in place of URLs."""
    text = (DOCS / name).read_text()
    for file, code in re.findall(r"^`(\w+\.py)`\n\n```python\n(.*?)```", text, re.MULTILINE | re.DOTALL):
        (folder / file).write_text(code)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    with serve({"127.0.0.1": site}) as web:
        script = "".join(re.findall(rf"```{kind}\n(.*?)```", text, re.DOTALL)).replace(
            "https://example.org/", web.url()
        )
        command = ["bash", "-ec", script] if kind == "sh" else [sys.executable, "-c", script]
        printed = subprocess.run(command, cwd=folder, env=environment, check=True, stdout=subprocess.PIPE, text=True)
        return printed.stdout.replace(web.url(), "/")


def rows(path):
    return {"/" + row["url"].split("/", 3)[3]: row for row in map(json.loads, path.read_text().splitlines())}


def test_extending(tmp_path):
    calendar = "BEGIN:VEVENT\r\nSUMMARY:Regatta\r\nURL:/regatta\r\nEND:VEVENT\r\n"
    site = {
        "/": page("Home", "/a.ics", "/archive/news/", "/news/"),
        "/a.ics": Response(calendar, headers={"Content-Type": "text/calendar"}),
        "/regatta": Response("<title>Regatta</title><p>Write to crew@example.org today.<table><tr><td>1</table>"),
        "/archive/news/": page("Old"),
        "/news/": page("News"),
    }
    follow("extending.md", site, tmp_path)
    assert list(rows(tmp_path / "pages.jsonl")["/a.ics"].values())[1:] == ["Regatta", 1]
    edited = rows(tmp_path / "edited.jsonl")["/regatta"]
    assert (edited["fields"], "crew@" in str(edited)) == ({"rows": 1, "addresses": 1}, False)
    assert set(rows(tmp_path / "first.jsonl")) == {"/", "/news/"}
    with closing(sqlite3.connect(tmp_path / "pages.db")) as database:
        stored = dict(database.execute("select title, markdown from pages"))
    assert set(stored) == {"Home", "Calendar", "Regatta", "Old", "News"}
    assert "[address]" in stored["Regatta"]


def test_json(tmp_path):
    paths = ["/api/items", *(f"/api/items?page={n}" for n in range(2, 26)), None]
    bodies = ({"items": [{"name": "Kettle", "price": n + 0.5}], "next": paths[n + 1]} for n in range(25))
    answers = (Response(json.dumps(body), headers={"Content-Type": "application/json"}) for body in bodies)
    follow("json.md", dict(zip(paths[:-1], answers, strict=True)), tmp_path)
    items = pq.read_table(tmp_path / "items.parquet").to_pydict()
    assert sorted(items["fields.prices"]) == [[n + 0.5] for n in range(25)]
    assert "Kettle 24.5" in items["text"]


def test_python(tmp_path):
    versions = iter(["Old news", "New news", "Newer news"])
    pages = {"/": page("Home", "/news", "/lost", "/archive/a")}

    def site(request):
        return (
            page("News", text=next(versions))
            if request.path == "/news"
            else pages.get(request.path, Response(status=404))
        )

    assert follow("python.md", site, tmp_path, "python").splitlines() == ["2 pages", "changed /news", "/lost HTTP 404"]
