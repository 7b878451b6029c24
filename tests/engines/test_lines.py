"""The lines that pass through Hadoop's shuffle."""

import io
from collections import Counter
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawltune.engines.contract import Shuffle
from crawltune.engines.hadoop.lines import LineCodec
from tests.conftest import examples

TEXT = st.text("\0\t\n\r\x0e\x0f\\ajoz é", max_size=4) | st.text(max_size=20)
SORTABLE = {
    pa.string(): TEXT,
    pa.large_string(): TEXT,
    pa.int8(): st.integers(-128, 127),
    pa.int64(): st.integers(-(2**63), 2**63 - 1),
    pa.uint64(): st.integers(0, 2**64 - 1),
    pa.float32(): st.floats(width=32),
    pa.float64(): st.floats(),
}
VALUES = SORTABLE | {
    pa.bool_(): st.booleans(),
    pa.decimal128(38, 18): st.integers(1 - 10**38, 10**38 - 1).map(lambda n: Decimal(f"{n}e-18")),
}
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=examples(300))


@st.composite
def tables(draw):
    """A table, and the names of its key and order columns."""
    leading = draw(st.lists(st.sampled_from(list(SORTABLE)), min_size=1, max_size=3))
    others = draw(st.lists(st.sampled_from(list(VALUES)), max_size=3))
    rows = draw(st.integers(1, 8))

    def column(kind, values):
        return pa.array(draw(st.lists(values, min_size=rows + 1, max_size=rows + 1)), kind).slice(1)

    columns = {f"v{n}": column(kind, st.none() | VALUES[kind]) for n, kind in enumerate(others)}
    columns |= {f"k{n}": column(kind, SORTABLE[kind]) for n, kind in enumerate(leading)}
    return pa.table(columns), [f"k{n}" for n in range(len(leading))]


def codec_for(table, leading):
    return LineCodec(Shuffle(table.schema, leading[0], tuple(leading[1:]), reduce=print))


@seeded
@given(tables(), st.integers(1, 200))
def test_records_come_back_exactly_however_the_stream_is_cut(case, size):
    table, codec = case[0], codec_for(*case)
    lines = codec.encode(table)
    assert len(lines.splitlines()) == len(table)  # which, like Hadoop, also splits at CR
    decoded = pa.concat_tables(codec.read(io.BytesIO(lines), size))
    assert decoded.schema == table.schema
    assert repr(decoded.to_pylist()) == repr(table.to_pylist())  # repr tells -0.0 from 0.0, and equates NaNs


@seeded
@given(tables())
def test_the_order_of_bytes_is_the_order_of_values(case):
    table, leading = case
    keys = [b"\t".join(line.split(b"\t")[: len(leading)]) for line in codec_for(*case).encode(table).splitlines()]

    def rank(value):
        return (1,) if value != value else (0, value, repr(value) == "0.0")

    values = [[rank(row[name]) for name in leading] for row in table.to_pylist()]
    rows = range(len(table))
    assert sorted(rows, key=keys.__getitem__) == sorted(rows, key=values.__getitem__)


@pytest.mark.parametrize("kind", [pa.int8(), pa.int16(), pa.int32(), pa.int64()], ids=str)
def test_small_keys_spread_evenly_over_reducers(kind):
    table, hashes = pa.table({"key": pa.array(range(16), kind)}), []
    for line in codec_for(table, ["key"]).encode(table).splitlines():
        hashed = 1
        for byte in line.partition(b"\t")[0]:  # as BinaryPartitioner does
            hashed = (31 * hashed + byte) & 0x7FFFFFFF
        hashes.append(hashed)
    for reducers in range(1, 17):
        loads = Counter(hashed % reducers for hashed in hashes)
        assert len(loads) == reducers
        assert max(loads.values()) - min(loads.values()) <= 1


def test_a_null_key_and_damaged_lines_are_refused():
    table = pa.table({"key": ["a", None], "value": ["b", "c"]})
    codec = codec_for(table, ["key"])
    with pytest.raises(ValueError, match="no null"):
        codec.encode(table)
    with pytest.raises(ValueError, match="2 fields"):
        codec.decode(b"a\tb\tc\n")
    with pytest.raises(EOFError):
        list(codec.read(io.BytesIO(b"a\tb\nc\t")))
