"""Between Arrow's columns and NumPy's arrays. In an array of numbers, NaN stands for null."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Numbers = NDArray[np.float64]
Mask = NDArray[np.bool_]


def numbers(column: pa.ChunkedArray, instead: Numbers | float | None = None) -> Numbers:
    """`instead` takes the place of nulls."""
    if instead is not None and column.null_count == len(column):
        return np.broadcast_to(np.asarray(instead, np.float64), len(column))
    values = np.asarray(column.to_numpy(zero_copy_only=False), np.float64)
    return values if instead is None or not column.null_count else np.where(np.isnan(values), instead, values)


def mask(column: pa.ChunkedArray) -> Mask:
    """A null is false."""
    return np.asarray(pc.fill_null(column, False).to_numpy(zero_copy_only=False))


def is_set(column: pa.ChunkedArray) -> Mask:
    if column.null_count in (0, len(column)):
        return np.full(len(column), not column.null_count)
    return mask(pc.is_valid(column))


def replaced(table: pa.Table, where: Mask, **values: Numbers | float | str | bool | None) -> pa.Table:
    """With these values in the rows that `where` marks."""
    if not where.any():
        return table
    marked = pa.array(where)
    for name, value in values.items():
        field = table.schema.field(place := table.schema.get_field_index(name))
        if isinstance(value, np.ndarray):
            new = pa.array(value, field.type, mask=np.isnan(value))
        else:
            new = pa.repeat(pa.scalar(value, field.type), len(table))  # see `batches.nulls_like`
        table = table.set_column(place, field, pc.if_else(marked, new, table[name]))
    return table
