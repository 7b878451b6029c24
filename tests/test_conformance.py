"""Public test sets that lie outside the repository: encodings, robots.txt, sitemaps and Nutch's rule files."""

import base64
import json
from pathlib import Path

import pytest

from crawltune.config import load_settings
from crawltune.fetch.politeness.robots import Robots, robots_text
from crawltune.parse.decode.charset import to_utf8
from crawltune.urls.normalize import host_of, normalize
from crawltune.urls.rulefiles import parse_filter, parse_rewrites
from crawltune.urls.rules import UrlRules
from tests.parse.reading import parse_document

SETS = Path(__file__).resolve().parents[2] / "shared" / "conformance"

pytestmark = pytest.mark.skipif(not SETS.is_dir(), reason="the public test sets are not in ../shared/conformance")


def cases(name):
    found = [json.loads(line) for line in (SETS / name).read_text("utf-8").splitlines()]
    assert found
    return found


def rules_text(name):
    return (SETS / "nutch" / name).read_text("utf-8")


def test_encodings():
    wrong = {}
    for case in cases("encodings.jsonl"):
        body = base64.b64decode(case["html_b64"])
        right = {case["encoding"].lower()}
        if body.isascii() and right == {"windows-1252"}:
            right.add("utf-8")  # the set's answer when nothing is declared; for ASCII both read the same
        if (name := to_utf8(body, "text/html")[1]).lower() not in right:
            wrong[case["id"]] = name
    assert wrong == {}


def test_robots():
    wrong = []
    for case in cases("robots.jsonl"):
        rules = Robots(robots_text(base64.b64decode(case["robots_b64"])), case["agent"])
        if rules.allows(normalize(case["url"] or "http://a.test/")) != case["allowed"]:
            wrong.append(case["id"])
    # On purpose: /robots.txt itself is always allowed, and an agent's name may hold digits (the second case).
    assert wrong == ["stress/327748/0/5", "stress/369883/0/7", "stress/369883/0/9", "stress/860237/0/9"]


def test_sitemaps():
    for case in cases("sitemaps.jsonl"):
        listing = parse_document((SETS / case["file"]).read_bytes(), "", is_sitemap=True).sitemap
        assert len(listing.entries) == case["urls"], case["id"]


def test_nutch_filters():
    """As in Nutch's own tests, the rules see each URL as it is written, not normalised."""
    wrong = []
    for case in cases("nutch-filters.jsonl"):
        url, rules = case["url"], parse_filter(rules_text(case["rules"]), case["rules"])
        host = host_of(normalize(url)) if url.startswith("http") else ""
        if next((rule.accept for rule in rules if rule.matches(url, host)), False) != case["accept"]:
            wrong.append(case["id"])
    assert wrong == []


def test_nutch_normaliser():
    wrong = {}
    for case in cases("nutch-normalize.jsonl"):
        url = case["url"]
        for rule in parse_rewrites(rules_text(case["rules"]), case["rules"]):
            url = rule.apply(url)
        if url != case["expected"]:
            wrong[case["id"]] = url
    assert wrong == {}


def test_nutch_normaliser_within_a_crawl():
    """A crawl takes only http and https, and drops a fragment whole before the rules could take a query from it."""
    wrong = {}
    for case in cases("nutch-normalize.jsonl"):
        if case["url"].startswith("http") and "?" not in case["url"].partition("#")[2]:
            rules = UrlRules(rewrite_name=case["rules"], rewrite_text=rules_text(case["rules"]))
            if (url := rules.admit(case["url"])) != case["expected"]:
                wrong[case["id"]] = url
    assert wrong == {}


def test_nutchs_default_files_work_unchanged():
    rules = UrlRules(
        filter_name="filter",
        filter_text=rules_text("regex-urlfilter.txt.template"),
        rewrite_name="normaliser",
        rewrite_text=rules_text("regex-normalize.xml.template"),
    )
    assert rules.admit("http://a.test/a//b;jsessionid=1") == "http://a.test/a/b"
    with pytest.raises(ValueError, match="rejected by filter line"):
        rules.admit("http://a.test/a.gif")


def test_nutchs_default_settings_load_unchanged():
    settings = load_settings(str(SETS / "nutch/nutch-default.xml"))
    assert (settings["fetcher.server.delay"], settings["db.fetch.schedule.class"]) == (5, "fixed")
    assert "plugin.includes" in settings.ignored
    assert UrlRules.from_settings(settings).filter_name == "regex-urlfilter.txt.template"
