"""The commands, flags, settings and outputs that the released docs show, seen only from outside."""

import json
import re
import tomllib
from pathlib import Path

import pytest

from dev.web import Response, page, redirect, serve
from tests.crawling import NO_DELAY, json_lines, run

SURFACE = tomllib.loads(Path(__file__).with_name("surface.toml").read_text())
# fmt: off
EXPORTED = {
    "url", "status", "http_status", "title", "text", "encoding", "score", "fetch_time", "next_fetch_time",
    "duplicate_of", "metadata", "error", "redirect_to", "content_type", "language", "truncated", "signature",
    "warc_file", "warc_offset", "canonical", "noindex", "fetch_interval", "change_time", "fields",
}
PRINTED = {
    "frontier": {"limit", "advice", "ending", "seconds_left", "running", "also", "states", "hosts"},
    "profiles": {"round", "job", "seconds", "predicted_seconds", "conf"},
    "search home": {"url", "title", "snippet", "score"},
}
# fmt: on


@pytest.fixture(scope="module")
def crawled(tmp_path_factory):
    site = {"/": page("Home", "/a", "/copy", "/old", "/gone", "/no"), "/a": page("A"), "/copy": page("A")}
    site |= {"/old": redirect("/a"), "/robots.txt": Response("User-agent: *\nDisallow: /no")}
    with serve({"127.0.0.1": site}) as web:
        where = ("--dir", tmp_path_factory.mktemp("released"))
        run("crawl", f"{web.url()}\tteam=a", *where, "--index", *NO_DELAY, "-D", "fields.name=title")
    return web, where


@pytest.mark.parametrize(("command", "flags"), SURFACE["commands"].items())
def test_a_command_keeps_its_flags(command, flags):
    assert set(flags.split()) <= set(re.findall(r"--?[\w-]+", run(*command.split(), "--help").stdout))


def test_a_setting_keeps_its_name_and_default():
    listed = dict(re.findall(r"(?m)^\| `([^`]+)`[^|]*\| `?([^`|]*)`? \|", run("settings").stdout))
    expected = {
        name: value if isinstance(value, str) else json.dumps(value) for name, value in SURFACE["settings"].items()
    }
    assert {name: listed.get(name) for name in expected} == expected
    run("check", "url", "http://a.test/", *(f"-D{name}={value}" for name, value in expected.items()))


def test_the_export_keeps_its_fields_and_their_meaning(crawled):
    web, where = crawled
    pages = {each["url"].removeprefix(web.url("")): each for each in json_lines("export", *where)}
    assert all(each.keys() >= EXPORTED for each in pages.values())
    assert {path: (each["status"], each["http_status"], each["error"]) for path, each in pages.items()} == {
        "/": ("fetched", 200, None),
        "/a": ("fetched", 200, None),
        "/copy": ("fetched", 200, None),
        "/old": ("redirect", 302, None),
        "/gone": ("gone", 404, "HTTP 404"),
        "/no": ("blocked", None, "forbidden by robots.txt"),
    }
    home = pages["/"]
    assert (home["metadata"], home["fields"], home["score"]) == ({"team": "a"}, {"name": "Home"}, 1)
    assert (home["text"], home["encoding"]) == ("to /a to /copy to /old to /gone to /no", "UTF-8")
    assert re.fullmatch(r"sha1:[A-Z2-7]{32}", home["signature"])
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}\+00:00", home["fetch_time"])
    assert pages["/copy"]["duplicate_of"] == pages["/old"]["redirect_to"] == web.url("/a")


@pytest.mark.parametrize(("command", "keys"), PRINTED.items())
def test_json_output_keeps_its_keys(crawled, command, keys):
    assert json_lines(*command.split(), *crawled[1], "--json")[0].keys() >= keys


def test_links_and_single_records_keep_their_keys(crawled):
    web, where = crawled
    assert json_lines("links", *where)[0].keys() == {"url", "source", "anchor", "round"}
    more = {"hops", "tries", "failed_runs", "headers", "inlinks", "outlinks"}
    assert json.loads(run("show", web.url(), *where).stdout).keys() >= EXPORTED | more
