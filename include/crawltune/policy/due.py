"""Which rows of the `webpage` table a run may fetch, and from when."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

COLUMNS = ("next_fetch_time", "run", "tries")


def is_open(pages: pa.Table, run: int) -> NDArray[np.bool_]:
    """False for a row that this run is done with. That is what makes every run end."""
    tried = pc.fill_null(pages["run"], -1).to_numpy() == run
    return np.asarray(~tried | (pages["tries"].to_numpy() > 0))


def available_from(pages: pa.Table, run: int, clock: float) -> NDArray[np.float64]:
    """The real time from which each row may be fetched in this run: 0 if it is due, infinity if never.

    The run's clock decides what is due. Retries go by real time, so moving the clock does not bunch them up.
    """
    next_time = pages["next_fetch_time"].to_numpy()
    due = is_open(pages, run) & (next_time <= clock)
    return np.where(pages["tries"].to_numpy() > 0, next_time, np.where(due, 0.0, np.inf))
