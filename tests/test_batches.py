from itertools import pairwise

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawltune.support import batches
from crawltune.support.batches import align, conform, rechunk, runs, sort, sort_stream
from tests.conftest import examples

SCHEMA = pa.schema([("key", pa.string()), ("value", pa.int64())])
# Letter case and characters beyond 16 bits are where orders of strings tend to differ.
KEYS = st.sampled_from(["", "a", "B", "ab", "a\0", "é", "\uffee", "\U0001f600"])
ROWS = st.lists(st.tuples(KEYS, st.integers(-3, 3)), max_size=25)
CUTS = st.lists(st.integers(0, 25), max_size=8)
quick = settings(derandomize=True, deadline=None, database=None, max_examples=examples(100))


def table_of(rows):
    return pa.table([[key for key, _ in rows], [value for _, value in rows]], schema=SCHEMA)


def stream_of(rows, cuts):
    return [table_of(rows[start:end]) for start, end in pairwise([0, *sorted(cuts), None])]


def rows_of(*tables):
    return [(row["key"], row["value"]) for table in tables for row in table.to_pylist()]


@quick
@given(ROWS)
def test_sort_is_stable(rows):
    assert rows_of(sort(table_of(rows), ["key"])) == sorted(rows, key=lambda row: row[0])


@pytest.mark.parametrize("threshold", [batches.SORT_IN_MEMORY_BYTES, 40], ids=["in memory", "spilling"])
@settings(quick, max_examples=examples(40))
@given(ROWS, CUTS, st.sampled_from([["key"], ["key", "value"]]))
def test_sort_stream_agrees_with_a_plain_sort(tmp_path_factory, threshold, rows, cuts, columns):
    scratch = tmp_path_factory.mktemp("scratch")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batches, "SORT_IN_MEMORY_BYTES", threshold)
        patch.setattr(batches, "CHUNK_ROWS", 4)
        tables = list(sort_stream(iter(stream_of(rows, cuts)), columns, str(scratch)))
    found = rows_of(*tables)
    assert [row[: len(columns)] for row in found] == sorted(row[: len(columns)] for row in rows)
    assert sorted(found) == sorted(rows)
    assert all(table.schema == SCHEMA and len(table) <= 4 for table in tables)
    assert not list(scratch.iterdir())


@quick
@given(ROWS.map(sorted), CUTS, ROWS.map(sorted), CUTS)
def test_align_keeps_every_row_and_splits_no_key(left, left_cuts, right, right_cuts):
    pairs = list(align(stream_of(left, left_cuts), SCHEMA, stream_of(right, right_cuts), SCHEMA, "key"))
    assert rows_of(*(pair[0] for pair in pairs)) == left
    assert rows_of(*(pair[1] for pair in pairs)) == right
    keys = [key for pair in pairs for key in sorted({key for key, _ in rows_of(*pair)})]
    assert keys == sorted({key for key, _ in left + right})


def test_align_reads_only_a_little_ahead():
    left = (table_of([(f"{number:03}", 0)]) for number in range(100))
    next(align(left, SCHEMA, [], SCHEMA, "key"))
    assert len(list(left)) > 95


def test_empty_streams_give_nothing():
    assert list(align([], SCHEMA, [], SCHEMA, "key")) == list(sort_stream([], ["key"], None)) == list(rechunk([])) == []
    assert list(runs(table_of([]), "key")) == []


def test_runs_reach_across_chunks():
    table = pa.concat_tables(stream_of([("a", 1), ("a", 2), ("b", 3), ("a", 4)], [1]))
    assert [(key, run["value"].to_pylist()) for key, run in runs(table, "key")] == [
        ("a", [1, 2]),
        ("b", [3]),
        ("a", [4]),
    ]


def test_rechunk_joins_small_tables():
    rows = [("a", number) for number in range(8)]
    tables = list(rechunk(stream_of(rows, [1, 2, 3, 7, 7]), rows=3))
    assert ([len(table) for table in tables], rows_of(*tables)) == ([3, 4, 1], rows)


def test_conform_adds_and_drops_columns():
    assert conform(pa.table({"extra": [0], "value": [1]}), SCHEMA) == table_of([(None, 1)])
