import gzip
import random
import zlib

import brotli
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawltune.parse.decode.compression import decompress, zstd
from tests.conftest import examples

PAGE = random.Random(0).randbytes(50_000).hex().encode()
CODINGS = [
    ("", bytes),
    ("identity", bytes),
    ("UTF-8", bytes),
    ("gzip", gzip.compress),
    ("X-GZIP", gzip.compress),
    ("deflate", zlib.compress),
    ("deflate", lambda data: zlib.compress(data, wbits=-15)),
    ("br", lambda data: brotli.compress(data, quality=1)),
    ("zstd", zstd.compress),
]


@pytest.mark.parametrize(("coding", "compress"), CODINGS)
@pytest.mark.parametrize("limit", [-1, 0, 70_000, len(PAGE) - 1, len(PAGE)])
def test_a_body_is_restored_up_to_the_limit(coding, compress, limit):
    expected = PAGE if limit < 0 else PAGE[:limit]
    assert decompress(compress(PAGE), coding, limit) == (expected, expected != PAGE)


@pytest.mark.parametrize(
    ("coding", "body"),
    [
        pytest.param("deflate, gzip", gzip.compress(zlib.compress(PAGE)), id="two layers"),
        pytest.param("gzip", PAGE, id="not compressed after all"),
        pytest.param("gzip", gzip.compress(PAGE) + b"\n<!-- cached -->", id="trailing text"),
        pytest.param("gzip", gzip.compress(PAGE[:40_000]) + gzip.compress(PAGE[40_000:]), id="two members"),
        pytest.param("zstd", zstd.compress(PAGE[:40_000]) + zstd.compress(PAGE[40_000:]), id="two frames"),
    ],
)
def test_odd_streams(coding, body):
    assert decompress(body, coding, -1) == (PAGE, False)


def test_a_stream_that_was_cut_gives_its_beginning():
    body, _ = decompress(gzip.compress(PAGE)[:20_000], "gzip", -1)
    assert len(body) > 20_000
    assert PAGE.startswith(body)


@pytest.mark.parametrize("coding", ["gzip", "deflate", "br", "zstd"])
def test_damage_is_named(coding):
    with pytest.raises(ValueError, match=f"not valid {coding}"):
        decompress(b"\x1f\x8b" + b"\xff" * 50, coding, -1)


@pytest.mark.timeout(10)
def test_endless_empty_members_are_refused():
    with pytest.raises(ValueError, match="compressed parts"):
        decompress(gzip.compress(b"") * 500_000, "gzip", 100)


@settings(derandomize=True, deadline=None, database=None, max_examples=examples(200))
@given(st.lists(st.sampled_from(CODINGS), max_size=3), st.binary(), st.integers(1, 3000), st.integers(0, 5000))
def test_the_limit_is_never_exceeded(layers, piece, repeats, limit):
    body = plain = piece * repeats
    for _, compress in layers:
        body = compress(body)
    output, cut = decompress(body, ", ".join(coding for coding, _ in layers), limit)
    assert len(output) <= limit
    assert plain.startswith(output)
    assert cut or output == plain
