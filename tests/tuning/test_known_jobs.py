"""The tuner meets the profile of any job that has run."""

import re
from pathlib import Path

import pytest

import crawltune
from crawltune.engines.context import JOB_TYPES
from crawltune.tuning.costs import UNIT_COSTS
from tests.stories import articles


def test_every_job_has_unit_costs():
    sources = (path.read_text() for path in Path(crawltune.__file__).parent.rglob("*.py"))
    jobs = {name for source in sources for name in re.findall(r'\bJob\(\s*"(\w+)"', source)}
    assert jobs > set(JOB_TYPES)
    assert jobs - UNIT_COSTS.keys() == set()


@pytest.mark.slow
def test_the_tuner_goes_on_after_a_page_is_lost(story):
    story.pages = articles(3)
    story.start("--tune", "continuous")
    del story.pages["/p1"]
    said = story.repeat("--refetch") + story.repeat("--refetch")
    assert "/p1" not in story.live()
    assert "tuner failed" not in said
