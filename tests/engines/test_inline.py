from contextlib import closing

import psutil

from crawltune.engines.contract import REDUCES
from crawltune.engines.inline import InlineEngine
from crawltune.storage.fs import open_files
from tests.engines import jobs


def test_a_job_runs_whole_and_starts_no_process(tmp_path):
    rows = [{"key": key, "rank": rank, "name": "", "note": None} for key in "ab" for rank in (2.0, 1.0)]
    submission = jobs.submission(jobs.GROUP, open_files(str(tmp_path)), [{"rows": rows}], conf={REDUCES: 2})
    before = set(psutil.Process().children())
    with closing(InlineEngine(2)) as engine:
        result = engine.run(submission, watcher := jobs.Watcher())
        assert set(psutil.Process().children()) <= before
    ranks = {group["key"]: [row["rank"] for row in group["rows"]] for group in result.outputs}
    assert (ranks, watcher.units) == ({"a": [1, 2], "b": [1, 2]}, 4)
