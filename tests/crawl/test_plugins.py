"""The user's parsers, steps, filters, scorers and destinations, as they are named, fail and are mended."""

import shutil
import sys
import threading

import pytest

from crawltune import api
from dev.web import Response
from tests.stories import article, articles

OWN = """
import os
from crawltune.plugins import Document

class Notes:
    media_types = ["text/x-note*", "text/csv"]

    def parse(self, response):
        if "BROKEN" in response.text:
            raise KeyError("no such column")
        if "CRASH" in response.text:
            os._exit(1)
        if "WRONG" in response.text:
            return Document(title=3)
        return Document("Note \\udc80", response.text, links=["/p1"], fields={"size": len(response.body)})

def shout(content):
    content.main_text = content.main_text.replace("Walrus", "WALRUS")
    content.fields["share"] = 1 / ("failing" not in content.text)

def tag(content, response):
    content.fields["seen"] = [response.media_type, "WALRUS" in content.markdown]

def choosy(url):
    return 1 / ("p1" not in url)

async def later(content):
    pass

def nothing():
    pass
"""


@pytest.fixture
def own(tmp_path):
    (folder := tmp_path / "my code, v2").mkdir()
    (path := folder / "own.py").write_text(OWN)
    return path


def note(text, kind="text/x-note"):
    return Response(text, headers={"Content-Type": kind})


def exported(story, fields):
    return story.rows("export", "--fields", f"url,{fields}")


def test_a_parser_gives_text_fields_links_and_changes(story, own):
    story.pages = {"/": note("one\ntwo <b>"), "/p1": article("p1", "/a.csv"), "/a.csv": note("a,b", "text/plain")}
    story.start("-D", f"parser.plugins={own}:Notes", "--index")
    rows = exported(story, "title,text,main_text,markdown,fields")
    assert list(rows["/"].values())[1:] == ["Note ?", "one two <b>", "one\ntwo <b>", "one\ntwo &lt;b>", {"size": 11}]
    assert (rows["/a.csv"]["fields"], rows["/p1"]["title"]) == ({"size": 3}, "p1")
    story.pages["/"] = note("one\nwalrus")
    story.repeat("--refetch")
    (change,) = story.rows("changes", "--json").values()
    assert change["diff"].endswith(" one\n-two <b>\n+walrus")
    assert story.found() == {"/", "/p1"}


def test_a_failing_parser_costs_only_its_page_until_it_is_mended(story, own):
    bodies = {"/bad": "BROKEN", "/crash": "CRASH", "/wrong": "WRONG", "/good": "fine"}
    story.pages = {"/": article("/", *bodies), "/p1": article("p1")} | {
        path: note(text) for path, text in bodies.items()
    }
    said = story.start("-D", f"parser.plugins={own}:Notes")
    assert "own.py:Notes (parser.plugins) failed with KeyError on 1 URL, such as" in said
    errors = {path: row["error"].partition("failed")[2] for path, row in story.rows("failures", "--json").items()}
    assert errors == {
        "/bad": " with KeyError: 'no such column'; own.py, line 10",
        "/crash": ": it crashed its parser",
        "/wrong": " with TypeError: title must be text, not int",
    }
    own.write_text(OWN.replace('"BROKEN" in', '"LATER" in'))
    story.repeat()
    assert (story.live()["/bad"], story.asked) == ("BROKEN", [])
    assert "/bad" not in story.rows("failures", "--json")
    story.pages["/good"] = note("LATER")
    story.repeat("--refetch-matching", "good")
    assert (story.live()["/good"], story.changes()) == ("fine", {})


def test_a_step_that_fails_on_every_page_is_no_outage(story, own):
    story.pages = articles(6)
    story.start()
    before = story.live()
    own.write_text("def step(content):\n    return {}")
    said = story.repeat("--refetch", "-D", f"parser.steps={own}:step")
    assert (story.live(), sorted(story.asked), "outage" in said) == (before, sorted(before), False)
    assert len(story.rows("failures", "--json")) == 7
    story.repeat("--unset", "parser.steps")
    assert story.rows("failures", "--json") == {}


def test_steps_edit_in_their_order_what_every_reader_sees(story, own, tmp_path):
    story.pages = articles(2) | {"/p1": article("p1", news="failing")}
    (config := own.with_name("crawl.toml")).write_text('parser.steps = ["own.py:shout", "own.py:tag"]')
    story.start("--config", config)
    own.write_text("raise SystemExit")  # a reader does not need it
    rows = exported(story, "text,main_text,markdown,fields")
    assert all(rows["/p0"][name].startswith("WALRUS") for name in ("text", "main_text", "markdown"))
    assert rows["/p0"]["fields"] == {"share": 1.0, "seen": ["text/html", True]}
    assert list(rows["/p1"].values())[1:] == [None, None, None, {}]


def test_a_failing_filter_keeps_a_new_url_out_and_a_stored_page_in(story, own):
    story.pages = articles(2)
    story.start()
    story.pages = articles(11)
    said = story.repeat("--refetch", "-D", f"urlfilter.function={own}:choosy")
    assert set(story.pages) - set(story.live()) == {"/p10"}
    assert "own.py:choosy (urlfilter.function) failed with ZeroDivisionError" in said


def test_a_failing_scorer_costs_no_page(story, own):
    story.pages = articles(3)
    said = story.start("-D", f"scoring.function={own}:choosy")
    assert len(story.live()) == 4
    assert "(scoring.function) failed with ZeroDivisionError on 1 URL" in said


@pytest.mark.parametrize(
    ("setting", "reason"),
    [
        ("parser.plugins=@:Missing", "has no attribute 'Missing'"),
        ("parser.plugins=@:nothing", "lacks `media_types` and `parse`"),
        ("parser.steps=@:shout, nowhere.at_all:step", "No module named 'nowhere'"),
        ("parser.steps=@:Notes", "is not a function"),
        ("parser.steps=@:later", "must not be async"),
        ("index.destination=warehouse", "no installed package has that entry point"),
        ("urlfilter.function=@:choosy,@:choosy", "takes one name, not 2"),
        ("parser.links=$.[", "parser.links is not a JSONPath"),
    ],
)
def test_what_cannot_be_loaded_is_named_before_any_request(story, own, setting, reason):
    assert reason in story.start("-D", setting.replace("@", str(own)), expect=2)
    assert story.asked == []


def test_a_copy_runs_no_plugin_without_trust(story, own, tmp_path):
    own.write_text(OWN + "\nclass Sink:\n    write = delete = lambda *_: None")
    story.pages = articles(1)
    story.start(
        "-D", f"parser.steps={own}:tag", "-D", f"parser.plugins={own}:Notes", "-D", f"index.destination={own}:Sink"
    )
    story.folder = shutil.copytree(story.folder, tmp_path / "copy")
    said = story.repeat(expect=2)
    assert all(f"{name} = " in said for name in ("parser.steps", "parser.plugins", "index.destination"))
    assert "index.destination = " in story.run("index", expect=2).stderr


class Kept(dict):
    """A destination."""

    refuses, is_down = "", False

    def write(self, pages):
        if self.is_down:
            raise ConnectionError("it is down")
        if any(page.content.title == self.refuses for page in pages):
            raise ValueError("too long")
        self.update({page.content.title: page for page in pages})

    def delete(self, urls):
        for title in [title for title, page in self.items() if page.url in urls]:
            del self[title]


@pytest.mark.slow
def test_a_destination_catches_up_after_a_refusal_and_an_outage(story):
    def crawl(**options):
        settings = {"fetcher.server.delay": 0, "index.destination": kept, "fields.name": "title"}
        api.crawl([story.web.url()], story.folder, index=True, tune="off", settings=settings, **options)

    story.pages, kept = articles(4), Kept()
    kept.refuses = "/p2"
    crawl()
    assert set(kept) == {"/", "/p0", "/p1", "/p3"}
    assert (kept["/p0"].content.fields, kept["/p0"].anchors) == ({"name": "/p0"}, ["more"])
    story.pages["/p0"], kept.refuses, kept.is_down = article("/p0", news="News"), "", True
    with pytest.raises(api.CrawlError, match="it is down"):
        crawl(refetch=True)
    kept.is_down, untouched = False, kept["/p3"]
    crawl(exclude="/p1")
    assert set(kept) == {"/", "/p0", "/p2", "/p3"}
    assert kept["/p0"].content.markdown.endswith("News")
    assert kept["/p3"] is untouched


@pytest.mark.slow
def test_python_gives_objects_and_packages_give_entry_points(story, own, monkeypatch):
    (info := own.parent / "notes-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: notes\nVersion: 1.0")
    (info / "entry_points.txt").write_text("[crawltune.plugins]\nnotes = own:Notes")
    monkeypatch.syspath_prepend(own.parent)
    monkeypatch.delitem(sys.modules, "own", raising=False)
    story.pages, unwanted = articles(3) | {"/p0": note("text")}, "p2" + "-captured"
    settings = {
        "fetcher.server.delay": 0,
        "parser.plugins": "notes",
        "urlfilter.function": lambda url: unwanted[:2] not in url,
        "parser.steps": [__import__("own").tag, lambda content: content.fields.update(last=True)],
    }
    pages = api.crawl([story.web.url()], story.folder, tune="off", settings=settings).pages(
        fields=["fields.size", "fields.last"]
    )
    assert sorted(pages.read_all().to_pylist(), key=str) == [
        {"fields.size": size, "fields.last": True} for size in (4, None, None)
    ]
    assert "was given as a Python object" in story.repeat(expect=2)
    assert "source" not in story.run("settings").stdout
    lock = threading.Lock()
    with pytest.raises(api.BadInputError, match=r"<lambda> \(scoring.function\) cannot be sent"):
        api.crawl(None, story.folder, settings={"scoring.function": lambda url: lock.locked()})
