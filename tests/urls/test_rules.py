import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawltune.config import load_settings
from crawltune.errors import BadInputError
from crawltune.urls import rulefiles
from crawltune.urls.normalize import RejectedError
from crawltune.urls.rules import UrlRules

FILTER, NORMALIZER = "urlfilter.regex.file", "urlnormalizer.regex.file"


@pytest.fixture
def rules_from(tmp_path):
    def load(setting, text, encoding="utf-8"):
        (tmp_path / "rules").write_bytes(text.encode(encoding))
        return UrlRules.from_settings(load_settings(overrides={setting: str(tmp_path / "rules")}))

    return load


def rewrites(*rules):
    body = "".join(f"\n<regex><pattern>{old}</pattern><substitution>{new}</substitution></regex>" for old, new in rules)
    return f"<regex-normalize>{body}</regex-normalize>"


def verdict(rules, url):
    try:
        return rules.admit(url)
    except RejectedError as error:
        return str(error)


@pytest.mark.parametrize("path", ["a.PNG", "a.woff2", "a.tar.gz", "a.js#x", "a.css;jsessionid=1"])
def test_the_built_in_filter_skips_files_that_are_no_pages(path):
    assert "built-in filter skips" in verdict(UrlRules(), f"http://a.test/{path}")


@pytest.mark.parametrize("url", ["http://a.zip/", "http://a.test/view?f=a.png", "http://a.test/a.json"])
def test_the_built_in_filter_keeps_the_rest(url):
    assert UrlRules().admit(url) == url


def test_length_counts_after_normalising():
    rules, longest = UrlRules(max_length=20), "http://a.test/123456"
    assert rules.admit(longest + "#fragment") == longest
    assert "longer than 20" in verdict(rules, "http://a.test/éé")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_first_matching_rule_decides(rules_from, encoding):
    rules = rules_from(FILTER, "# comment\r\n\r\n  -/private/ \r\n+^http://a\\.test/\r\n", encoding)
    assert verdict(rules, "HTTP://A.test/a.png") == "http://a.test/a.png"
    assert verdict(rules, "http://a.test/%70rivate/") == "rejected by rules line 3 (-/private/)"
    assert verdict(rules, "http://b.test/") == "no rule of rules accepts it"


@pytest.mark.parametrize(("host", "rejected"), [("a.test", True), ("www.a.test:8", True), ("data.test", False)])
def test_rules_for_one_site(rules_from, host, rejected):
    rules = rules_from(FILTER, "> A.test\n-/x\n<\n+.")
    assert verdict(rules, f"http://{host}/x").startswith("rejected") == rejected


def test_rewrites_apply_in_order_and_replace_the_built_in_ones(rules_from):
    rules, notes = rules_from(NORMALIZER, rewrites(("/old/", "/mid/"), ("/mid/(\\w+)", "/new/../$1 "))), []
    assert rules.admit("http://a.test/old/page?phpsessid=1", notes.append) == "http://a.test/page?phpsessid=1"
    assert [note.partition(" made")[0] for note in notes] == ["rules line 2", "rules line 3"]


def test_a_rewrite_cannot_smuggle_in_another_scheme(rules_from):
    assert verdict(rules_from(NORMALIZER, rewrites(("^http", "ftp"))), "http://a.test/") == "not an http or https URL"


def test_a_rule_that_backtracks_without_end_rejects_the_url(rules_from, monkeypatch):
    monkeypatch.setattr(rulefiles, "MATCH_SECONDS", 0.02)
    assert "takes too long" in verdict(rules_from(FILTER, r"+(a|aa)+\1$"), f"http://b.test/{'a' * 80}!")


def test_rules_travel_without_their_files(rules_from, tmp_path):
    packed = pickle.dumps(rules_from(FILTER, "-x\n+."))
    (tmp_path / "rules").unlink()
    assert verdict(pickle.loads(packed), "http://a.test/x") == "rejected by rules line 1 (-x)"


@pytest.mark.parametrize(
    ("setting", "text", "message"),
    [
        (FILTER, "+.\n^http", "line 2: a rule starts with"),
        (FILTER, "\n\n-(", "line 3: cannot use the pattern"),
        (NORMALIZER, "", "not valid XML"),
        (NORMALIZER, rewrites(("a&b", "")), "not valid XML"),
        (NORMALIZER, "<configuration/>", "root element"),
        (NORMALIZER, rewrites(("", "a")), "line 2: this <regex> has no <pattern>"),
        (NORMALIZER, rewrites(("a", ""), ("a", "$1")), "line 3: .* no group 1"),
    ],
)
def test_a_faulty_file_is_refused_on_loading(rules_from, setting, text, message):
    with pytest.raises(BadInputError, match=message):
        rules_from(setting, text)


@pytest.mark.parametrize(
    ("path", "stored"),
    [
        ("/a?utm_source=x&id=1&FBCLID=2", "/a?id=1"),
        ("/a?gclid=1", "/a"),
        ("/a?utmost=1&b=2", "/a?b=2&utmost=1"),
        ("/a?t=2&s=1&t=1", "/a?s=1&t=2&t=1"),
        *((path, path) for path in ("/a?z=1&X-Amz-Signature=2&b=3", "/a?z&b", "/in?next=%2Ffind%3Fq%3D1")),
        *((path, path) for path in ("/wiki/Node.js", "/tags/vue.js", "/w/File:Oak.jpg", "/docs/Normalize.css")),
        *((path, None) for path in ("/app.js", "/static/chart.js", "/x/d3.min.js", "/docs/style.css", "/wiki/a/b.png")),
        ("/in?next=%2Fin%3Fnext%3D%252F", None),
        ("/in?to=http://a.test/up?to=/", None),
    ],
)
def test_the_built_in_rules(path, stored):
    if stored:
        assert UrlRules().admit(f"http://a.test{path}") == f"http://a.test{stored}"
    else:
        with pytest.raises(RejectedError):
            UrlRules().admit(f"http://a.test{path}")


_PARAMETERS = st.sampled_from(["a=1", "b=2", "a=0", "utm_id=1", "x", "", "sessionid=9f8e7d6c5b4a", "sig=1", "n=/?n=/"])


@settings(derandomize=True, database=None)
@given(st.lists(_PARAMETERS, max_size=4))
def test_a_stored_url_is_admitted_as_it_is_and_keeps_its_own_parameters(parts):
    rules = UrlRules(max_repeats=0)
    stored = rules.admit(f"http://a.test/?{'&'.join(parts)}")
    assert rules.admit(stored) == stored
    assert [each for each in stored.partition("?")[2].split("&") if each.startswith("a=")] == [
        each for each in parts if each.startswith("a=")
    ]
