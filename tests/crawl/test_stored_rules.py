"""A crawl's stored URL rules keep their meaning, and can be tried."""

import json

import pytest

from crawltune.config.stored import with_wildcards_spelled_out
from crawltune.urls.globs import Glob
from tests.stories import article, articles


@pytest.mark.parametrize(
    ("glob", "path", "matches"),
    [
        ("/private?/*", "/private1/x", True),
        ("/private?/*", "/private/x", False),
        ("/20??/", "/2019/a", True),
        ("/search?q=*", "/search?q=walrus", True),
        ("*[?&]sort=*", "/list?a=1&sort=up", True),
        ("*[?&]sort=*", "/resort=1", False),
        ("/list?f[a]=1", "/list?f[a]=1", True),
    ],
)
def test_a_glob_from_when_the_question_mark_was_a_wildcard(glob, path, matches):
    globs = map(Glob, with_wildcards_spelled_out(glob).split())
    assert any(each.matches(f"http://a.test{path}") for each in globs) == matches


@pytest.mark.slow
@pytest.mark.parametrize(("is_old", "live"), [(True, {"/"}), (False, {"/", "/private1/x"})])
def test_only_an_old_stored_glob_has_that_wildcard(story, is_old, live):
    story.pages = articles(0)
    story.start("--exclude", "/private?/*")
    if is_old:
        stored = json.loads((path := story.folder / "recipe/recipe.json").read_text())
        path.write_text(json.dumps({key: stored[key] for key in ("seeds", "settings", "secrets", "options")}))
    story.pages = {"/": article("/", "/private1/x"), "/private1/x": article("x")}
    for days in (60, 61):
        story.repeat("--refetch", "-D", f"db.fetch.interval.default={days * 86_400}")
        assert story.live().keys() == live


@pytest.mark.slow
def test_check_url_names_a_stored_rule(story):
    story.pages = {"/docs/": article("/docs/", "/docs/b"), "/docs/b": article("b")}
    story.start("--scope", "path", "--exclude", "*.txt", seed="/docs/")
    story.run("remove", story.web.url("/docs/b"))
    verdicts = {"/docs/a": "accepted", "/docs/a.txt": "--exclude", "/blog": "--scope path", "/docs/b": "remove --undo"}
    lines = story.run("check", "url", *map(story.web.url, verdicts)).stdout.splitlines()
    assert all(word in line for word, line in zip(verdicts.values(), lines, strict=True))
