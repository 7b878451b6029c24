import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawltune.engines.context import JOB_TYPES
from crawltune.engines.contract import MAPS, REDUCES, Resources
from crawltune.settings.table import FETCH_THREADS, QUOTA_SECONDS, SECTIONS
from crawltune.tuning import names, shuffle
from crawltune.tuning.planner import Planner, Problem
from crawltune.tuning.space import Space
from crawltune.tuning.whatif import Model, finish_times
from tests.conftest import examples

NODE, CLUSTER = Resources(1, 2, 8192), Resources(8, 64, 8 * 32768)
HOSTS = [[1, 0, 50, 0.4, 0.1, False], [99, 0, 5, 0.02, 0.1, False]]


def workload(records):
    return {"records": records, "bytes": records * 10_000, "splits": 16, "keys": 16, "hosts": HOSTS}


@pytest.mark.parametrize(("spills", "rewritten"), [(1, 0), (10, 0), (11, 2), (19, 10), (28, 20), (30, 23), (100, 100)])
def test_merge_passes(spills, rewritten):
    assert shuffle.rewritten_spills(spills, 10) == rewritten


def test_spills_follow_the_buffer():
    conf = names.effective({names.SORT_MB: "10"})
    assert shuffle.map_side(50_000, 84, 1, conf).spilled_records == 50_000
    large = shuffle.map_side(250_000, 84, 1, conf)
    assert (large.spills, large.spilled_records) == (3, 500_000)


def test_tasks_take_the_first_free_slot():
    assert finish_times([4, 1, 1, 3], 2) == [1, 2, 4, 5]


def test_a_fetch_lasts_as_long_as_its_slowest_host_unless_quotas_level_it():
    model = Model("local", [], Resources(1, 2))
    assert model.predict("Fetch", workload(545), {}).seconds == pytest.approx(50 * 0.4 + 49 * 0.1, rel=0.01)
    assert model.predict("Fetch", workload(545), {QUOTA_SECONDS: 0.01}).seconds < 1
    assert model.predict("Fetch", workload(545) | {"due": 545}, {QUOTA_SECONDS: 0.01}).seconds > 24


def test_the_model_is_scaled_to_what_was_measured():
    def profile(seconds):
        tasks = [{"kind": "map", "seconds": seconds, "peak_bytes": 1, "timers": {}}] * 2
        known = {"engine": "local", "job": "Parse", "conf": {}, "counters": {}}
        return known | {"seconds": seconds, "tasks": tasks, "details": {"workload": workload(1000)}}

    model = Model("local", [profile(30), profile(5), profile(5)], Resources(1, 2))
    assert model.predict("Parse", workload(10_000), {MAPS: 2}).seconds == pytest.approx(50, rel=0.05)
    assert model.predict("Parse", workload(10_000), {MAPS: 1}).seconds == pytest.approx(100, rel=0.05)


@pytest.mark.parametrize("sampler", ["rrs", "tpe", "random"])
def test_small_jobs_are_uberized_and_large_ones_spread_out(sampler):
    def chosen(records, resources, fixed=()):
        problem = Problem(Model("hadoop", [], resources), "UpdateDB", workload(records), {}, fixed, [])
        (change,), _ = Planner(sampler).plan([problem], 5, 3.0, 1)
        assert change.values.keys() == change.reasons.keys()
        return change.values

    assert chosen(500, NODE)[names.UBER]
    assert names.UBER not in chosen(500, NODE, fixed=[names.UBER])
    large = chosen(5_000_000, CLUSTER)
    assert min(large[MAPS], large[REDUCES]) >= 8


@pytest.mark.parametrize("size", [2048, 3072, 4096])
def test_no_container_grows_just_to_leave_the_users_uber_mode(size):
    def allows(job, values):
        space = Space(Model("hadoop", [], NODE), job, workload(100_000), {names.UBER: "true"}, [names.UBER])
        return space.with_values(values) is not None

    assert not allows("Parse", {names.MAP_MEMORY: size})
    assert not allows("UpdateDB", {names.REDUCE_MEMORY: size})
    assert allows("UpdateDB", {names.REDUCE_MEMORY: size, REDUCES: 2})


def test_a_job_without_a_shuffle_needs_no_room_for_the_sort_buffer():
    space = Space(Model("hadoop", [], NODE), "Parse", workload(100), {names.SORT_MB: 512}, [names.SORT_MB])
    assert space.with_values({MAPS: 1})[names.MAP_MEMORY] == 1024


@settings(derandomize=True, deadline=None, database=None, max_examples=examples(300))
@given(
    st.data(),
    st.sampled_from(JOB_TYPES),
    st.sampled_from(["local", "hadoop"]),
    st.sets(st.sampled_from(sorted(names.DEFAULTS))),
)
def test_no_proposal_is_invalid_or_touches_what_is_not_the_tuners(data, job, engine, fixed):
    space = Space(Model(engine, [], NODE), job, workload(1000), {}, fixed)
    values = {}
    for knob in space.knobs:
        between = st.integers if isinstance(knob.low, int) else st.floats
        values[knob.name] = data.draw(st.sampled_from(knob.choices) if knob.choices else between(knob.low, knob.high))
    conf = space.with_values(values)
    if conf is not None:
        changed = {name for name in conf if conf[name] != names.DEFAULTS[name]}
        users_own = {
            each.name for title in ("Politeness", "Scope", "Rounds, scores and revisits") for each in SECTIONS[title]
        }
        assert not changed & (fixed | users_own)
        assert conf[names.SORT_MB] <= 0.6 * 0.4 * conf[names.MAP_MEMORY]
        assert conf[names.SHUFFLE_MERGE] > 0.25
        assert not conf[names.UBER] or (conf[REDUCES] == 1 and job != "Fetch" and conf[names.MAP_MEMORY] <= 1536)
        assert conf[FETCH_THREADS] <= 400
