"""The command line, the API and the DAG take the same options, and give the same results."""

import inspect
import json

import pytest

from crawltune import api
from crawltune.airflow.definitions import _KEYS
from crawltune.airflow.params import crawl_params
from crawltune.cli.crawl import crawl
from dev.dag_runner import run_chain
from dev.web import Response, page, serve
from tests.crawling import comparable, json_lines, run

SITE = {
    "/docs/": Response(
        '<title>Docs</title><img src="/logo.png"><a href=a>a</a><a href=b>b</a><a href=x>x</a><a href=/shop>s</a>'
    ),
    "/docs/a": page("A", "/docs/deep", "/docs/lost"),
    "/logo.png": Response(b"picture", headers={"Content-Type": "image/png"}),
} | {path: page(path) for path in ("/docs/b", "/docs/x", "/docs/deep", "/shop")}
# Runs of one crawl: their options, and what they ask for.
RUNS = [
    (
        {"scope": "path", "exclude": ["*/x"], "include": ["/docs/*", "/shop"], "depth": 2, "assets": True}
        | {"index": True, "engine": "local", "tune": "off", "render": "off", "max_pages": 50, "top_n": 9},
        {"/docs/", "/docs/a", "/docs/b", "/logo.png"},
    ),
    ({"unset": ["depth"], "refetch_matching": "/b$", "rounds": 1}, {"/docs/b", "/docs/deep", "/docs/lost"}),
    ({"add_days": 31, "revisit": 3, "exclude": ["*/x", "*/b", "*/lost", "*.png"]}, {"/docs/", "/docs/a", "/docs/deep"}),
    ({"refetch": True}, {"/docs/", "/docs/a", "/docs/deep"}),
    ({"check_links": True, "unset": ["revisit"]}, {*SITE, "/docs/lost"}),
]
OPTIONS = {name for options, _ in RUNS for name in options}


def test_the_table_has_every_option_of_every_front():
    flags = {each.opts[0].lstrip("-").replace("-", "_") for each in crawl.params}
    # A form names no file and no code, so it has nothing to trust.
    assert flags - {"seeds", "dir", "crawl_id", "config", "D", "trust"} == OPTIONS
    assert (
        set(inspect.signature(api.crawl).parameters) - {"seeds", "directory", "config", "settings", "trust"} == OPTIONS
    )
    assert set(crawl_params()) - {"seeds", "crawl_id", "settings", "delay"} == OPTIONS
    assert set(_KEYS) >= OPTIONS


def by_command(seed, folder, options):
    words = []
    for name, value in options.items():
        flag = f"--{name.replace('_', '-')}"
        words += (
            [flag] if value is True else [f"{flag}={each}" for each in (value if isinstance(value, list) else [value])]
        )
    run("crawl", seed, "--dir", folder, "-D", "fetcher.server.delay=0", *words)


def by_python(seed, folder, options):
    api.crawl([seed], folder, settings={"fetcher.server.delay": 0}, **options)


def by_dag(seed, folder, options):
    runs = list(
        run_chain(folder.with_name("airflow"), {"crawl_id": folder.name, "seeds": [seed], "delay": 0} | options)
    )
    assert {each["state"] for each in runs} == {"success"}


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_each_front_gives_the_same_results(tmp_path, monkeypatch):
    monkeypatch.setenv("CRAWLTUNE_ROOT", str(tmp_path))
    with serve({"127.0.0.1": SITE}) as web:
        for options, paths in RUNS:
            found = []
            for front in (by_command, by_python, by_dag):
                web.clear()
                front(web.url("/docs/"), folder := tmp_path / front.__name__, options)
                assert (front.__name__, set(web.paths()) - {"/robots.txt"}) == (front.__name__, paths)
                results = api.read(folder)
                told = [json_lines(command, "--dir", folder, "--json") for command in ("changes", "failures")]
                assert [list(results.changes()), list(results.failures())] == told
                gone = results.pages(fields=["url"], status=["gone"]).read_all().to_pylist()
                assert gone == json_lines("export", "--dir", folder, "--fields", "url", "--status", "gone")
                stored = json.loads((folder / "recipe/recipe.json").read_text())
                pages = comparable(json_lines("export", "--dir", folder))
                found.append((pages, sorted(map(str, told[0])), told[1], stored["options"], stored["settings"]))
            assert found[0] == found[1] == found[2]
