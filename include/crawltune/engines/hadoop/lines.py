"""Records as lines of text for Hadoop's shuffle, converted a table at a time.

A line holds the key, the order columns and then the rest, with tabs between. Hadoop sorts lines by the bytes of the
first two parts, so these are written in forms whose byte order is their own order:

- In a string, each byte up to 0x0e (among them tab, LF and CR) becomes 0x0e and a letter. All that is left sorts after
  the tab, so a string comes before its extensions.
- A number becomes its bits, adjusted to sort as unsigned, in hexadecimal with the digits a to p. Being consecutive,
  these digits also make Hadoop's hash deal small keys out to the reducers in turn.

Other columns are written as Arrow prints them, which for a float is the shortest text that reads back exactly.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crawltune.engines.contract import Shuffle
from crawltune.engines.hadoop.exchange import sorted_columns
from crawltune.support.batches import nulls_like

ESCAPE = 0x0E
FIRST_LETTER = ord("a")
NULL = f"{ESCAPE:c}z"
READ_BYTES = 4 << 20


def _is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def _bytes(text: pa.Array) -> Any:
    """The bytes of all the strings, without a copy."""
    _, offsets, data = text.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(text) + 1, 4 * text.offset)
    return np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]]


def _escape(text: pa.Array) -> pa.Array:
    data = _bytes(text)
    for byte in np.unique(data[data <= ESCAPE])[::-1].tolist():  # the escape itself first
        text = pc.replace_substring(text, chr(byte), f"{ESCAPE:c}{FIRST_LETTER + byte:c}")
    return text


def _unescape(text: pa.Array) -> pa.Array:
    data = _bytes(text)
    letters = np.unique(data[np.flatnonzero(data == ESCAPE) + 1]).tolist()
    if ord(NULL[1]) in letters:
        letters.remove(ord(NULL[1]))
        text = pc.if_else(pc.equal(text, NULL), nulls_like(text), text)
    for letter in letters:  # the escape itself last
        text = pc.replace_substring(text, f"{ESCAPE:c}{letter:c}", chr(letter - FIRST_LETTER))
    return text


def _unsigned(kind: pa.DataType) -> tuple[Any, Any]:
    """The unsigned NumPy type of the same width, and its top bit."""
    dtype = np.dtype(f"u{kind.byte_width}")
    return dtype, dtype.type(1 << (kind.bit_width - 1))


def _to_sortable(numbers: pa.Array) -> pa.Array:
    dtype, sign = _unsigned(numbers.type)
    values = numbers.to_numpy()
    bits = values.view(dtype)
    if pa.types.is_floating(numbers.type):
        bits = np.where((bits >= sign) & ~np.isnan(values), ~bits, bits | sign)  # every NaN last, as Arrow has it
    elif pa.types.is_signed_integer(numbers.type):
        bits = bits ^ sign
    octets = bits.astype(dtype.newbyteorder(">")).view(np.uint8)
    digits = np.stack([octets >> 4, octets & 15], axis=1) + np.uint8(FIRST_LETTER)
    offsets = np.arange(len(numbers) + 1, dtype=np.int32) * (2 * dtype.itemsize)
    return pa.StringArray.from_buffers(len(numbers), pa.py_buffer(offsets), pa.py_buffer(digits.reshape(-1)))


def _from_sortable(text: pa.Array, kind: pa.DataType) -> pa.Array:
    dtype, sign = _unsigned(kind)
    digits = _bytes(text) - np.uint8(FIRST_LETTER)
    bits = (digits[0::2] << 4 | digits[1::2]).view(dtype.newbyteorder(">")).astype(dtype)
    if pa.types.is_floating(kind):
        bits = np.where(bits >= sign, bits ^ sign, ~bits)
    elif pa.types.is_signed_integer(kind):
        bits = bits ^ sign
    return pa.array(bits).view(kind)


def key_width(shuffle: Shuffle) -> int:
    """The bytes that the key takes at the start of each line, or 0 if that varies."""
    kind = shuffle.schema.field(shuffle.key).type
    return 0 if _is_text(kind) else 2 * int(kind.byte_width)


class LineCodec:
    def __init__(self, shuffle: Shuffle) -> None:
        self._schema = shuffle.schema
        self._sorted = sorted_columns(shuffle)
        self._names = [*self._sorted, *(name for name in shuffle.schema.names if name not in self._sorted)]
        # Hadoop puts a tab after the key even when no value follows, so such lines get an empty one.
        self._width = max(len(self._names), len(self._sorted) + 1)

    def encode(self, table: pa.Table) -> bytes:
        if not len(table):
            return b""
        fields = [self._encode(name, table[name].combine_chunks()) for name in self._names]
        lines = pc.binary_join_element_wise(*fields, *[""] * (self._width - len(fields)), "\t")
        return bytes(_bytes(pc.binary_join_element_wise(lines, "", "\n")))

    def _encode(self, name: str, column: pa.Array) -> pa.Array:
        if name in self._sorted and column.null_count:
            raise ValueError(f"The column {name} is the shuffle's key or orders it, so it may hold no null.")
        if name in self._sorted and not _is_text(column.type):
            return _to_sortable(column)
        text = column.cast(pa.string())
        return (_escape(text) if _is_text(column.type) else text).fill_null(NULL)

    def decode(self, lines: bytes) -> pa.Table:
        """`lines` ends with a line feed."""
        whole = pa.array([lines[:-1].replace(b"\n", b"\t")], pa.binary())
        fields = pc.split_pattern(whole, "\t").values.cast(pa.string())
        if len(fields) != self._width * lines.count(b"\n"):
            raise ValueError(f"The shuffle delivered a line that does not have {self._width} fields.")
        columns = {}
        for place, name in enumerate(self._names):
            text = fields.take(np.arange(place, len(fields), self._width))
            kind = self._schema.field(name).type
            sortable = name in self._sorted and not _is_text(kind)
            columns[name] = _from_sortable(text, kind) if sortable else _unescape(text).cast(kind)
        return pa.table(columns, schema=self._schema)

    def read(self, stream: IO[bytes], size: int = READ_BYTES) -> Iterator[pa.Table]:
        buffered = bytearray()
        while block := stream.read(size):
            end = block.rfind(b"\n") + 1
            if end:
                yield self.decode(bytes(buffered) + block[:end])
                buffered.clear()
            buffered += block[end:]
        if buffered:
            raise EOFError("The shuffle ended in the middle of a line.")
