import pytest

from crawltune.seeds.lines import Seed, is_blank, parse_seed, shown
from crawltune.urls.normalize import RejectedError
from crawltune.urls.rules import UrlRules


@pytest.mark.parametrize(
    ("line", "url"),
    [
        ("  HTTPS://A.test  ", "https://a.test/"),
        ("a.test/docs", "http://a.test/docs"),
        ("localhost:8000", "http://localhost:8000/"),
        ("127.0.0.1:8000/?a=b", "http://127.0.0.1:8000/?a=b"),
        ("http://a.test/a  # a comment", "http://a.test/a"),
        ("http://a.test/a #note", "http://a.test/a"),
        ("[::1]:81/a", "http://[::1]:81/a"),
        ("http://a.test/@name", "http://a.test/@name"),
        ("http://wiki:8080/@ann?mail=ann@a.test", "http://wiki:8080/@ann?mail=ann@a.test"),
        ("http://wiki:8080/users/ann@a.test/", "http://wiki:8080/users/ann@a.test/"),
        ("a.test:8080/ann@a.test", "http://a.test:8080/ann@a.test"),
        ("localhost:8080?ann@a.test", "http://localhost:8080/?ann@a.test"),
        ("http://[::1]:81/a@b", "http://[::1]:81/a@b"),
        ("http://a.test:81 # ask ann@a.test", "http://a.test:81/"),
        ("http://a.test/copy/http://b.test/", "http://a.test/copy/http://b.test/"),
        ("http://a.test/?to=http://u@b.test/", "http://a.test/?to=http://u@b.test/"),
    ],
)
def test_a_plain_seed(line, url):
    assert parse_seed(line, UrlRules()) == Seed(url, None, None, {})


@pytest.mark.parametrize("gap", ["\t", " ", " \t\t "])
def test_fields(gap):
    line = gap.join(["http://a.test/", "nutch.score=2.5", "nutch.fetchInterval=60", "topic=old maps", "q=a=b"])
    assert parse_seed(line, UrlRules()) == Seed("http://a.test/", 2.5, 60, {"topic": "old maps", "q": "a=b"})


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("just some words", "not a valid URL"),
        ("ftp://a.test/", "not an http or https URL"),
        ("http://a.test/a.zip", "built-in filter"),
        ("http://user:secret@a.test/", "user name or password"),
        ("user:secret@a.test/", "user name or password"),
        ("http://a.test/ http://b.test/", "one URL"),
        ("http://a.test/,http://b.test/", "one URL"),
        ("http://a.test/\thttp://b.test/", "one URL"),
        ("http://a.test/\tnutch.score=high", "nutch.score must be a number"),
        ("http://a.test/\tnutch.score=nan", "nutch.score must be a number"),
        ("http://a.test/\tnutch.fetchInterval=-1", "nutch.fetchInterval must be a number"),
        pytest.param("a" * 70_000, "line is longer", id="long"),
        ("http://a.test/ my home page", "holds a space"),
        pytest.param("http://a.test/" + " " * 60_000 + "a", "longer than 4096", id="spaces"),
    ],
)
def test_a_rejected_seed_has_a_reason(line, reason):
    with pytest.raises(RejectedError, match=reason):
        parse_seed(line, UrlRules())


@pytest.mark.parametrize(("line", "blank"), [("", True), (" \t", True), (" # note", True), ("a.test#x", False)])
def test_blank_lines(line, blank):
    assert is_blank(line) == blank


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("http://user:se@cret@a.test/", "http://...@a.test/"),
        ("user:secret@a.test/", "...@a.test/"),
        ("mailto:a@a.test", "mailto:a@a.test"),
        ("a\x1b[2Jb", "a [2Jb"),
        ("a" * 200, "a" * 120),
    ],
)
def test_a_line_is_safe_to_print(line, expected):
    assert shown(line) == expected
