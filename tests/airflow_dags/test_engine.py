import pytest

from crawltune.airflow.engine import engine_for
from crawltune.config import load_settings
from crawltune.config.resolver import Asked
from crawltune.engines import start
from crawltune.engines.inline import InlineEngine
from crawltune.seeds.seedlist import SeedList
from tests.crawling import Folder


@pytest.fixture
def choose(tmp_path, monkeypatch):
    """What a task asks of `start_engine`, in a round of so many pages of one host."""
    monkeypatch.setattr(start, "start_engine", lambda *_, **asked: asked)

    def choice(stage, pages=1, settings=None):
        folder = Folder(tmp_path)
        with folder.open(seeds := SeedList([f"http://127.0.0.1:1/{n}" for n in range(pages)])) as crawl:
            crawl.begin_run(folder.config().request(Asked(), None))
            crawl.inject(seeds)
            assert crawl.generate().urls == pages
        return engine_for(stage, "local", folder.files, load_settings(None, settings))

    return choice


@pytest.mark.parametrize("stage", ["fetch", "parse"])
def test_a_small_round_forks_only_the_worker_that_it_needs(choose, stage):
    assert choose(stage) == {"warm": 1, "may_fork": True}


def test_the_users_code_never_runs_in_a_fork_of_the_task(choose):
    assert not choose("parse", settings={"parser.steps": "mine:step"})["may_fork"]


def test_a_large_round_starts_all_workers_afresh(choose):
    assert choose("fetch", pages=101) == {"warm": None}


def test_a_small_table_needs_no_worker(choose):
    assert isinstance(choose("updatedb"), InlineEngine)
