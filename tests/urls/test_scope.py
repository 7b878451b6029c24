"""Globs, and the folders of `--scope path`."""

import pytest

from crawltune.urls.folders import folders_of, lies_in
from crawltune.urls.globs import Glob


@pytest.mark.parametrize(
    ("glob", "matching", "other"),
    [
        ("/docs/*", "/docs/a/b.html", "/v2/docs/a"),
        ("/docs/", "/docs/a", "/docsa"),
        ("/docs/**", "/docs/a/b", "/a"),
        ("*/docs/*", "/v2/docs/a", "/mydocs/a"),
        ("docs/*", "/v2/docs/a", "/mydocs/a"),
        ("*.pdf", "/a/b.pdf?download=1", "/a.pdf.html"),
        ("*sort=*", "/list?a=1&sort=2", "/sort"),
        ("*?*", "/list?page=2", "/list"),
        ("*?*", "/list?q", "/wiki/Why%3F"),
        ("/list?page=*", "/list?page=2", "/listspage=2"),
        ("?sort=*", "/a/list?sort=2", "/a/xsort=2"),
        ("/café/*", "/caf%C3%A9/menu", "/cafe/menu"),
        ("http://a.test/x*", "/xy", "/y/x"),
        ("a.test/x*", "/xy", "/y/x"),
    ],
)
def test_globs(glob, matching, other):
    assert Glob(glob).matches(f"http://a.test{matching}")
    assert not Glob(glob).matches(f"http://a.test{other}")


@pytest.mark.parametrize("seeds", [["/howto/"], ["/howto/index.html"], ["/howto"], ["/howto/?from=/a/b"]])
def test_a_seed_stands_for_its_folder(seeds):
    folders = folders_of([f"http://a.test{seed}" for seed in seeds])
    assert all(lies_in(url, folders) for url in ("http://a.test/howto", "https://www.a.test/howto/a/b?c"))
    assert not any(
        lies_in(url, folders) for url in ("http://a.test/howto2/", "http://a.test/?/howto/", "http://b.test/howto/")
    )


def test_a_folder_without_its_slash_gives_way_to_its_redirect():
    assert folders_of(["http://a.test/3/howto", "http://a.test/3/howto/"]) == ("a.test/3/howto/",)
