"""A clock that is set back between two runs."""

import os
import time

import pytest

from dev.web import Response
from tests.crawling import launch
from tests.stories import QUICK, article, articles

pytestmark = pytest.mark.slow


@pytest.fixture
def ahead(story, tmp_path):
    """Runs a command whose processes all think that it is two days later."""
    (tmp_path / "sitecustomize.py").write_text("import time\ntime.time = lambda real=time.time: real() + 2 * 86400")
    paths = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    return lambda *words: launch(*words, "--dir", story.folder, env=os.environ | {"PYTHONPATH": paths})


@pytest.mark.timeout(60)
def test_the_crawl_goes_on_and_tells_only_its_own_changes(story, ahead):
    story.pages = articles(3) | {"/p2": Response(status=503)}
    ahead("crawl", story.web.url(), *QUICK, "--max-pages", 3, "-D", "fetcher.retry.count=0")
    story.pages = articles(4) | {"/p0": article("/p0", news="narwhal")}
    assert "The clock is" in story.repeat("--max-pages", 9, "--refetch")
    assert story.changes() == {"/p0": "changed", "/p2": "new", "/p3": "new"}
    assert len(story.rows("changes", "--json", "--run", 1)) == 3


@pytest.mark.timeout(60)
def test_a_round_that_was_open_is_finished(story, ahead):
    story.pages = articles(2)
    for words in (("inject", story.web.url(), *QUICK), ("generate",), ("fetch",)):
        ahead(*words)
    story.repeat()
    assert story.changes() == dict.fromkeys(story.pages, "new")
    story.repeat(day=30.5)
    assert (len(story.asked), story.changes()) == (3, {})
    assert story.rows("export", "--changed-since", round(time.time()) + 60) == {}
