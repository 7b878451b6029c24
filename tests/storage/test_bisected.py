"""The search that stands in for that of a newer pyarrow."""

from bisect import bisect_left, bisect_right

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from crawltune.storage.tables.merging import bisected

WORDS = st.lists(st.text("abé\U0001f600", max_size=3), max_size=40)


@given(WORDS.map(sorted), WORDS, st.integers(0, 40))
def test_it_finds_the_places_that_python_finds(known, urls, cut):
    chunks = pa.chunked_array([known[:cut], known[cut:]], pa.string())
    for side, search in (("left", bisect_left), ("right", bisect_right)):
        assert bisected(chunks, pa.array(urls, pa.string()), side).tolist() == [search(known, url) for url in urls]
