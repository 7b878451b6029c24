from math import inf

import pyarrow as pa
import pytest

from crawltune.policy.due import available_from, is_open

RUN, CLOCK = 2, 100.0


@pytest.mark.parametrize(
    ("next_fetch_time", "run", "tries", "still_open", "available"),
    [
        pytest.param(0.0, None, 0, True, 0.0, id="new"),
        pytest.param(100.0, 1, 0, True, 0.0, id="just due"),
        pytest.param(101.0, 1, 0, True, inf, id="not yet due"),
        pytest.param(50.0, 2, 0, False, inf, id="due again, but done in this run"),
        pytest.param(50.0, 2, 1, True, 50.0, id="a retry goes by real time"),
        pytest.param(150.0, 1, 1, True, 150.0, id="a retry left by an earlier run"),
    ],
)
def test_when_a_row_may_be_fetched(next_fetch_time, run, tries, still_open, available):
    pages = pa.table({"next_fetch_time": [next_fetch_time], "run": pa.array([run], pa.int32()), "tries": [tries]})
    assert is_open(pages, RUN).tolist() == [still_open]
    assert available_from(pages, RUN, CLOCK).tolist() == [available]
