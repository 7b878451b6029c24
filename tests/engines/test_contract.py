"""What every engine promises. A job on Hadoop takes seconds, so each test checks all that its job can show."""

from operator import itemgetter

import pytest

from crawltune.engines.contract import COMBINE, MAPS, REDUCES
from crawltune.errors import JobError
from crawltune.storage.fs import open_files
from tests.engines import driver, jobs

ODD_TEXT = [
    "",
    "a",
    "a\tb",
    "a\nb",
    "a\rb",
    "a\r\n",
    "a\0",
    "a\\tb",
    "\x0ez",
    "a b",
    "größe",
    "日本語",
    "😀",
    "\ufeffa",
]


@pytest.fixture(params=["local", pytest.param("hadoop", marks=pytest.mark.services)])
def engine_name(request):
    return request.param


@pytest.fixture
def files(engine_name, request, tmp_path):
    parent = tmp_path if engine_name == "local" else request.getfixturevalue("hdfs_folder")
    return open_files(f"{parent}/a crawl, [é]")


@pytest.fixture
def engine(engine_name, files):
    engine = driver.ENGINES[engine_name]()
    yield engine
    engine.close()


@pytest.fixture
def watcher():
    return jobs.Watcher()


def test_each_key_is_reduced_once_with_its_records_in_order(engine, files, watcher):
    rows = [
        {"key": key, "rank": rank, "name": name, "note": None if rank < 0 else name}
        for name in ODD_TEXT
        for rank in (10.0, -2.5, 0.1 + 0.2, 9.0, -1e300)
        for key in ODD_TEXT
    ]
    rows[0]["note"] = "long\t" * 1_000_000
    splits = [{"rows": rows[start::3]} for start in range(3)]
    result = engine.run(jobs.submission(jobs.GROUP, files, splits, conf={REDUCES: 2}), watcher)

    in_order = sorted(rows, key=itemgetter("rank", "name"))
    expected = [{"key": key, "rows": [row for row in in_order if row["key"] == key]} for key in sorted(ODD_TEXT)]
    assert sorted(result.outputs, key=itemgetter("key")) == expected
    assert [(task.kind, task.index) for task in result.tasks] == [("map", 0), ("map", 1), ("reduce", 0), ("reduce", 1)]
    assert watcher.units == result.counters["reduce_input_records"] == len(rows)


@pytest.mark.parametrize(("combine", "shuffled"), [(True, 16), (False, 3200)])
def test_the_combiner_changes_only_how_much_is_shuffled(engine, files, watcher, combine, shuffled):
    conf = {COMBINE: combine, MAPS: 1, REDUCES: 2}
    result = engine.run(jobs.submission(jobs.SUM, files, [{}, {}], conf=conf), watcher)
    assert sorted(result.outputs, key=itemgetter("key")) == [{"key": key, "total": 20.0} for key in range(16)]
    assert result.counters["shuffle_records"] == shuffled
    assert [len(task.outputs) for task in result.tasks if task.kind == "reduce"] == [8, 8]


def test_no_splits_make_no_tasks(engine, files, watcher):
    assert engine.run(jobs.submission(jobs.GROUP, files, []), watcher).tasks == []
    assert watcher.urls == []


@pytest.mark.parametrize("rows", [[], [{"key": "only", "rank": 1.0, "name": "", "note": ""}]], ids=["none", "one"])
def test_reducers_may_get_no_records(engine, files, watcher, rows):
    result = engine.run(jobs.submission(jobs.GROUP, files, [{"rows": rows}], conf={REDUCES: 2}), watcher)
    assert result.outputs == [{"key": row["key"], "rows": [row]} for row in rows]


def test_an_exclusive_job_has_a_task_for_each_split(engine, files, watcher):
    splits, conf = [{"name": name} for name in "abc"], {MAPS: 1, "own.setting": 0.5}
    result = engine.run(jobs.submission(jobs.WRITE, files, splits, {"greeting": "grüß ${dich}"}, conf), watcher)
    written = [[files.read(output["path"]).decode() for output in task.outputs] for task in result.tasks]
    assert written == [[f"{name} grüß ${{dich}} 0.5"] for name in "abc"]


def test_a_failed_task_shows_its_traceback(engine, files, watcher):
    with pytest.raises(JobError, match=r"(?s)Fail reduce task 0 failed.*in divide_by_nothing.*ZeroDivisionError"):
        engine.run(jobs.submission(jobs.FAIL, files, [{}], conf={"mapreduce.reduce.maxattempts": 1}), watcher)


def test_a_killed_task_is_tried_again_and_counts_once(engine, files, watcher):
    result = engine.run(jobs.submission(jobs.DIE, files, [{}]), watcher)
    assert files.names("died") == ("map", "reduce")
    assert result.outputs == [{"key": key, "total": 10.0} for key in range(16)]


def test_an_interrupt_ends_the_tasks(engine, files, watcher):
    def interrupt(units):
        watcher.pid = driver.task_pid(files)
        raise KeyboardInterrupt

    watcher.advance = interrupt
    with pytest.raises(KeyboardInterrupt):
        engine.run(jobs.submission(jobs.HANG, files, [{}]), watcher)
    assert not driver.alive(watcher.pid)
