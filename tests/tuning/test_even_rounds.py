import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawltune.model.profile import Pace
from crawltune.policy.quotas import even_quotas, leaves_cores_idle, steadied
from crawltune.tuning.pace import pace_of
from dev.web import page, serve
from tests.conftest import examples
from tests.crawling import Folder

QUICK = Pace(round_seconds=0.1, cores=2)
WIDE, DEEP = "127.0.0.1", "127.0.0.2"


def quotas(urls, costs=0.1, may_grow=True, pace=QUICK, rounds_done=1):
    urls = np.array(urls)
    return even_quotas(
        urls, *(np.broadcast_to(each, len(urls)) for each in (costs, may_grow)), pace, rounds_done
    ).tolist()


def test_a_round_ends_when_the_first_host_that_may_grow_runs_dry():
    assert quotas([10, 200, 50]) == [10, 10, 10]
    assert quotas([10, 200, 50], may_grow=[False, True, True]) == [10, 50, 50]
    assert quotas([10, 200, 50], costs=[0.1, 0.01, 0.5]) == [10, 100, 2]


def test_one_slow_answer_does_not_make_a_slow_host():
    latencies = np.array([0.05, 0.1, 0.1, 0.2, 0.5])
    assert steadied(latencies, rounds_done=1).tolist() == [0.05, 0.1, 0.1, 0.1, 0.5]
    assert steadied(latencies, rounds_done=2).tolist() == latencies.tolist()


def test_it_still_lasts_many_times_what_another_round_costs():
    assert quotas([1, 200]) == [1, 4]
    assert quotas([1, 200], rounds_done=50) == [1, 20]


def test_the_others_use_the_time_of_the_slowest_hosts_one_request():
    assert quotas([2, 2000, 50], costs=[0.1, 0.1, 30]) == [2, 300, 1]


@pytest.mark.parametrize(
    "case",
    [
        {"may_grow": False},
        {"pace": Pace(60, 2)},  # as on Hadoop
        {"costs": 0.001, "pace": Pace(0.001, 2)},  # the cores take longer than any host
    ],
)
def test_nothing_is_cut_where_nothing_is_gained(case):
    assert quotas([10, 200], **case) == [10, 200]


@settings(max_examples=examples(200), derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.integers(1, 10**5), st.floats(0, 100), st.booleans()), min_size=1, max_size=20),
    st.builds(Pace, st.floats(0, 100), st.integers(1, 64)),
)
def test_every_host_keeps_a_place_and_none_gains_one(hosts, pace):
    urls, costs, may_grow = map(list, zip(*hosts, strict=True))
    assert all(1 <= kept <= had for kept, had in zip(quotas(urls, costs, may_grow, pace), urls, strict=True))


def test_cores_are_idle_beside_few_or_slow_hosts():
    cases = [(1, 0.001, 1.0), (50, 0.1, 0.0), (50, 0.01, 0.0), (10_000, 0.1, 1.0)]
    idle = [leaves_cores_idle([[hosts, 20, 20, latency, delay, 0]], 2) for hosts, latency, delay in cases]
    assert idle == [True, True, False, False]


def test_a_round_costs_the_shortest_recent_gap_between_this_runs_fetches():
    profiles = [{"job": "Fetch", "started": started, "seconds": 10} for started in (0, 11, 26)]
    assert pace_of(profiles, 5, 50, cores=2) == Pace(5, 2)
    assert pace_of(profiles, 30, 50, cores=2) is None


@pytest.mark.slow
def test_a_deep_site_does_not_wait_for_a_wide_one_unless_rounds_are_counted(tmp_path, monkeypatch):
    monkeypatch.setattr("crawltune.tuning.tuner.pace_of", lambda *_: Pace(0.05, 2))
    leaves = [f"/{number}" for number in range(40)]
    wide = {"/": page("Wide", *leaves)} | {path: page(f"Leaf {path}") for path in leaves}
    deep = {"/": page("Deep", "/a"), "/a": page("A", "/b"), "/b": page("B")}

    def crawl(name, **options):
        web.clear()
        folder = Folder(tmp_path / name)
        pages = folder.crawl(web.url(host=WIDE), web.url(host=DEEP), settings={"fetcher.server.delay": 0.03}, **options)
        assert min(web.gaps(WIDE)) >= 0.03
        return {url: each["status"] for url, each in pages.items()}, folder.manifest.segments[1].urls

    with serve({WIDE: wide, DEEP: deep}) as web:
        pages, second = crawl("off")
        assert second == 41
        assert crawl("depth", tune="continuous", depth=9) == (pages, 41)
        evened = crawl("evened", tune="continuous")
    assert evened[0] == pages
    assert evened[1] < 20
