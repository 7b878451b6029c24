"""A crawl remembers how it was asked for."""

import shutil
import tomllib

import pytest

from crawltune import api
from dev.web import page, serve
from tests.crawling import NO_DELAY, json_lines, run, snapshot

HOME = "127.0.0.1"


@pytest.fixture
def web():
    with serve({HOME: lambda request: page(request.path, "/a", "/junk", f"{request.path.rstrip('/')}/on")}) as served:
        yield served


@pytest.mark.slow
def test_a_repeat_needs_neither_the_seed_file_nor_the_rule_file(web, folder, tmp_path):
    (seeds := tmp_path / "seeds.txt").write_text(f"{web.url()}\tteam=a\tnutch.score=2\nhttp://me:hunter2@{HOME}/")
    (rules := tmp_path / "rules.txt").write_text("-junk\n+.")
    where = ("--dir", folder.location)
    settings = [f"urlfilter.regex.file={rules}", "fields.name=title", "http.proxy.password=hunter2"]
    run("crawl", seeds, *where, *NO_DELAY, "--depth", 2, *(word for each in settings for word in ("-D", each)))
    assert not any(b"hunter2" in data for data in snapshot(folder.location).values())
    shown = run("settings", *where).stdout
    assert tomllib.loads(shown)["fields"] == {"name": "title"}
    assert all(text in shown for text in (web.url(), "-junk", "--depth 2", "http.proxy.password was given"))
    seeds.unlink()
    rules.unlink()
    said = run("crawl", *where, "--refetch").stderr
    assert all(text in said for text in ("Done in 1 round", "lacks http.proxy.password", "its stored text holds"))
    assert "/junk" not in web.paths()
    assert folder.pages()["/a"]["fields"] == {"name": "/a"}
    rules.write_text("+.")
    api.crawl(None, folder.location)
    assert "/junk" in web.paths()


def test_injected_seeds_are_added_to_the_stored_ones(web, folder):
    folder.crawl(web.url(), depth=1)
    for _ in range(2):
        run("inject", web.url("/more"), "--dir", folder.location)
    assert "# 2 seeds" in run("settings", "--dir", folder.location).stdout


def test_a_folder_without_stored_seeds_says_why(tmp_path):
    assert "there is no crawl in it" in run("crawl", "--dir", tmp_path / "new", expect=2).stderr
    assert not (tmp_path / "new").exists()
    shutil.copytree("tests/fixtures/format-1", old := tmp_path / "old")
    assert "an earlier release made it" in run("crawl", "--dir", old, expect=2).stderr


def test_code_is_not_run_from_a_copied_folder_nor_by_a_reader(web, folder, tmp_path):
    mark = tmp_path / "ran"
    (code := tmp_path / "own.py").write_text(f"open({str(mark)!r}, 'w').close()\ndef wanted(url): return True")
    folder.crawl(web.url(), depth=1, settings={"urlfilter.function": f"{code}:wanted"})
    shutil.copytree(folder.location, copy := tmp_path / "copy")
    mark.unlink()
    assert "--trust" in run("crawl", "--dir", copy, expect=2).stderr
    for command in (["export", "--fields", "main_text"], ["settings"], ["changes"], ["frontier"], ["show", web.url()]):
        run(*command, "--dir", folder.location)
    assert not mark.exists()
    run("crawl", "--dir", copy, "--trust")
    assert mark.exists()
    run("crawl", "--dir", copy)
    run("crawl", "--dir", folder.location)


def test_list_shows_the_crawls_below_the_root(web, folder, tmp_path):
    root = ("-D", f"storage.root={tmp_path}")
    assert "no crawl" in run("list", *root).stderr
    folder.crawl(web.url(), depth=1)
    (tmp_path / "other").mkdir()
    (row,) = json_lines("list", *root, "--json")
    assert (row["name"], row["state"], row["pages"], row["urls"]) == ("crawl", "idle", 1, 4)
    assert run("list", "--dir", tmp_path).stdout.splitlines()[1].split()[:4] == ["crawl", "idle", "1", "4"]
