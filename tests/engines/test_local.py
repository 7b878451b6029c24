from contextlib import closing
from dataclasses import replace

import pytest

from crawltune.engines.contract import REDUCES
from crawltune.engines.inline import InlineEngine
from crawltune.engines.local import LocalEngine
from crawltune.storage.fs import open_files
from tests.engines import driver, jobs


def test_workers_die_with_their_parent(tmp_path):
    files = open_files(str(tmp_path))
    with driver.running("local", files) as process:
        pid = driver.task_pid(files)
        assert driver.alive(pid)
        process.kill()
    driver.wait_for(lambda: not driver.alive(pid), seconds=5)


def test_a_key_with_a_heavy_burden_gets_a_reducer_to_itself(tmp_path):
    submission = jobs.submission(jobs.SUM, open_files(str(tmp_path)), [{}], conf={REDUCES: 2})
    with closing(LocalEngine(1)) as engine:
        result = engine.run(replace(submission, burdens={5: 10_000}), jobs.Watcher())
    keys = [[output["key"] for output in task.outputs] for task in result.tasks if task.kind == "reduce"]
    assert sorted(map(len, keys)) == [1, 15]
    assert [5] in keys


@pytest.mark.slow
def test_a_large_shuffle_is_sorted_in_less_memory_than_it_takes(tmp_path):
    rows = 4_000_000
    with closing(LocalEngine(1)) as engine:
        result = engine.run(
            jobs.submission(jobs.SPILL, open_files(str(tmp_path)), [{}], {"rows": rows}), jobs.Watcher()
        )
    assert (result.counters["reduce_input_records"], result.counters["out_of_order"]) == (rows, 0)
    assert result.counters["shuffle_bytes"] > 1000e6
    assert max(task.peak_bytes for task in result.tasks) < 750e6
    assert [each.suffix for each in (tmp_path / "work").iterdir()] == [".arrow"]  # which the caller deletes


@pytest.mark.slow
def test_tasks_beside_a_job_end_with_it_and_their_failures_cost_nothing(tmp_path):
    with closing(LocalEngine(1)) as engine:
        for name in ("first", "second"):  # the worker that died is replaced
            files = open_files(str(tmp_path / name))
            beside = jobs.submission(jobs.COMPANY, files, [{"number": 4}, {"number": 0}, {"dies": True}])
            main = replace(jobs.submission(jobs.WAIT, files, [{}], {"company": 3}), beside=beside)
            assert [task.outputs for task in engine.run(main, jobs.Watcher()).beside] == [[0.25]]


def test_a_spare_worker_that_is_late_skips_its_task(tmp_path):
    late, timely = (open_files(str(tmp_path / name)) for name in ("late", "timely"))

    def run(files, company):
        beside = jobs.submission(jobs.COMPANY, files, [{"number": 1 + company}])
        main = replace(jobs.submission(jobs.WAIT, files, [{}], {"company": company}), beside=beside)
        return [task.outputs for task in engine.run(main, jobs.Watcher()).beside]

    with closing(InlineEngine(1)) as engine:  # its job has ended long before an interpreter has started
        assert (run(late, 0), run(timely, 1), late.names("pids")) == ([], [[0.5]], ())
