import pyarrow as pa
import pyarrow.compute as pc
import pytest

from crawltune.urls.pagination import PAGINATED, continues, is_paginated

SITE = "https://example.org"


@pytest.mark.parametrize(
    ("source", "url", "expected"),
    [
        ("/", "/page/2/", True),
        ("/page/2/", "/page/7/", True),
        ("/news/", "/news/page/2", True),
        ("/", "/?page=2", True),
        ("/list?cat=3", "/list?cat=3&page=2", True),
        ("/list?start=20&cat=3", "/list?start=40&cat=3", True),
        ("/blog/", "/blog/page2.html", True),
        ("/blog/index.html", "/blog/index2.html", True),
        ("/archive", "/archive/2", True),
        ("/archive/2", "/archive/3", True),
        ("/", "/?p=2", True),
        ("/", "/?p=123", False),
        ("/products/", "/products/12", False),
        ("/story/5", "/story/50", False),
        ("/news/", "/sport/page/2", False),
        ("/list?cat=3", "/list?cat=4&page=2", False),
        ("/", "/about", False),
    ],
)
def test_a_further_page_of_the_same_listing(source, url, expected):
    assert continues(SITE + url, SITE + source) == expected


def test_python_and_arrow_agree_on_what_is_paginated():
    expected = {"/page/2/": True, "/a?offset=20": True, "/homepage2": False, "/p/2": False, "/page/2-ways": False}
    urls = [SITE + path for path in expected] + ["https://my-page2.example/"]
    assert list(map(is_paginated, urls)) == [*expected.values(), False]
    assert pc.match_substring_regex(pa.array(urls), PAGINATED).to_pylist() == [*expected.values(), False]
