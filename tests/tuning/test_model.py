import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawltune.config.table import FETCH_THREADS, QUOTA_SECONDS, SECTIONS
from crawltune.engines.context import JOB_TYPES
from crawltune.engines.contract import MAPS, REDUCES, Resources
from crawltune.tuning import shuffle
from crawltune.tuning import tunables as names
from crawltune.tuning.fetching import FetchHosts
from crawltune.tuning.forecast import closing_workloads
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


def profile(job, records, *seconds, engine="local", cpu=None, **details):
    tasks = [{"kind": "map", "seconds": s, "cpu_seconds": cpu or s, "peak_bytes": 1, "timers": {}} for s in seconds]
    known = {"engine": engine, "job": job, "round": 1, "conf": {}, "counters": {}}
    return known | {"seconds": max(seconds), "tasks": tasks, "details": {"workload": workload(records), **details}}


def predicted(profiles, job, records, maps=2):
    return Model("local", profiles, Resources(1, 2)).predict(job, workload(records), {MAPS: maps}).seconds


def test_the_model_is_scaled_to_what_was_measured():
    profiles = [profile("Parse", 100_000, seconds, seconds) for seconds in (300, 50, 50)]
    assert predicted(profiles, "Parse", 1_000_000) == pytest.approx(500, rel=0.05)
    assert predicted(profiles, "Parse", 1_000_000, maps=1) == pytest.approx(1000, rel=0.05)


def test_a_short_parse_is_taken_to_get_cheaper_as_it_grows():
    profiles = [profile("Parse", 1000, 1, 1)] * 3
    assert predicted(profiles, "Parse", 1000) == pytest.approx(1, rel=0.02)
    assert 7.5 < predicted(profiles, "Parse", 10_000) < 9


def test_a_first_run_is_judged_by_the_machine_and_not_by_the_pages():
    unknown = predicted([], "DedupA", 1e7)
    assert predicted([profile("Parse", 1000, 50, 50)], "DedupA", 1e7) == pytest.approx(unknown)
    assert predicted([profile("InjectA", 1e6, 45, 45)], "DedupA", 1e7) == pytest.approx(3 * unknown, rel=0.05)


def test_uneven_tasks_lengthen_only_jobs_that_have_several():
    even, uneven = [profile("InjectA", 1e6, 15, 15)] * 9, [profile("InjectA", 1e6, 18, 12)] * 9
    assert predicted(uneven, "InjectA", 1e6) == pytest.approx(18, rel=0.02)
    assert predicted(uneven, "InjectA", 1e6, maps=1) == pytest.approx(predicted(even, "InjectA", 1e6, maps=1))


def test_a_tasks_wait_for_its_jvm_is_not_its_own_cost():
    waited = profile("InjectA", 1e6, 60, 60, engine="hadoop", cpu=15)
    assert Model("hadoop", [waited], NODE).costs("InjectA").map_seconds(workload(1e6)) == pytest.approx(30, rel=0.02)


def test_hosts_that_were_alike_over_a_round_are_not_told_apart_by_their_last_answers():
    def waiting(*found):
        hosts = [[10, 100, 100, latency, 0, False] for latency in (0.07, 0.1, 0.13)]
        shape = [[10, 100, 100, latency, 0, False] for latency in found]
        return FetchHosts({"hosts": hosts, "records": 3000, "exact": True}, shape).waiting_seconds(0, 100)

    assert waiting(0.1, 0.1, 0.1) == pytest.approx(10)
    assert waiting(0.05, 0.1, 0.2) == waiting() == pytest.approx(13)


def test_links_that_were_inverted_are_not_forecast_again():
    profiles = [profile("UpdateDB", 100, 1), profile("LinkDBA", 100, 1), profile("UpdateDB", 30, 1) | {"round": 2}]
    closing = closing_workloads(profiles, {"UpdateDB": workload(30), "GenerateA": workload(9000)}, 8, 130)
    assert (closing["LinkDBA"]["records"], closing["DedupA"]["emitted"]) == (30, 130)


@pytest.mark.parametrize(("resources", "is_offered"), [(NODE, True), (CLUSTER, False)])
def test_speculation_stays_on_where_another_node_could_be_quicker(resources, is_offered):
    space = Space(Model("hadoop", [], resources), "UpdateDB", workload(1000), {}, ())
    assert (names.SPECULATE in {knob.name for knob in space.knobs}) == is_offered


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
