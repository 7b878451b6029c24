"""What a WACZ file leaves out."""

import gzip
import zipfile

import pytest

from dev.web import page, serve
from tests.crawling import NO_DELAY, run


@pytest.mark.slow
def test_a_page_that_the_rules_now_exclude_is_not_packed(tmp_path):
    where = "--dir", tmp_path / "crawl"
    site = {"/": page("Home", "/a", "/b"), "/a": page("A", text="heron"), "/b": page("B", text="wren")}
    with serve({"127.0.0.1": site}) as web:
        for options in ((), ("--exclude", "*/b")):
            run("crawl", web.url(), *where, *NO_DELAY, *options)
    run("export", *where, "--output", packed := tmp_path / "crawl.wacz")
    with zipfile.ZipFile(packed) as archive:
        records = gzip.decompress(archive.read("archive/data.warc.gz"))
    assert (b"heron" in records, b"wren" in records) == (True, False)
