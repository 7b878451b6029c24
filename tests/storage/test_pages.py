import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from crawltune.config.table import PART_ROWS
from crawltune.model.host import Host
from crawltune.model.page import Page, Status
from crawltune.storage.fs import open_files
from crawltune.storage.records import to_records, to_table
from crawltune.storage.tables.pages import PageTable
from crawltune.support import batches
from tests.conftest import examples

NUMBERS = st.sets(st.integers(0, 40), min_size=1)


def url(number):
    return f"http://a.test/{number:02}"


@settings(derandomize=True, deadline=None, database=None, max_examples=examples(40))
@given(NUMBERS, NUMBERS, st.integers(1, 9))
def test_updates_change_or_add_their_own_rows_and_no_others(tmp_path_factory, known, updated, chunk):
    def change(pages, updates, is_new):
        assert pages["url"].to_pylist() == updates["url"].unique().to_pylist()
        return batches.with_columns(pages, score=pa.array(2.0 + is_new))

    files = open_files(str(tmp_path_factory.mktemp("table")))
    stored = to_table(Page, [Page(url(number), "a.test", score=1.0) for number in sorted(known)])
    table = PageTable(files, PageTable(files, [], 1, PART_ROWS).replace(0, [stored], "old", 1), 1, PART_ROWS)
    twice = pa.table({"url": sorted(map(url, [*updated, *updated]))})
    updates = (twice.slice(start, chunk) for start in range(0, len(twice), chunk))
    (file,) = table.apply(0, updates, change, Page("", status=Status.GONE), "new", 1)
    table = PageTable(files, [file], 1, PART_ROWS)
    expected = {url(n): (3.0 if n not in known else 2.0 if n in updated else 1.0) for n in sorted(known | updated)}
    assert [row for rows in table.scan(["url", "score"]) for row in batches.rows(rows)] == list(expected.items())
    assert file.statuses.get("gone", 0) == len(updated - known)
    assert (table.get(url(min(updated))).host, table.get(url(99))) == ("a.test", None)


def test_records_come_back_typed_and_a_missing_value_is_the_default():
    pages = [Page("a", status=Status.GONE, hops=3, fetch_time=1.5), Page("b")]
    assert to_records(Page, to_table(Page, pages)) == pages
    assert to_records(Page, to_table(Page, pages))[0].status is Status.GONE
    assert to_records(Host, pa.table({"host": ["a", "b"], "delay": [None, 2.0]})) == [Host("a"), Host("b", delay=2.0)]
