import math
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

from crawltune.report.accuracy import against_last_round, median_error
from crawltune.report.advice import without_flags
from crawltune.report.web.diffs import marked_lines
from crawltune.report.web.html import render
from crawltune.report.web.tuning import tuning_figures

CLOCK = count()


def profile(number, job="Fetch", seconds=2.0, predicted=None, conf=None, **details):
    common = {"round": number, "job": job, "engine": "local", "started": next(CLOCK), "details": details}
    return {**common, "seconds": seconds, "predicted_seconds": predicted, "conf": conf or {}}


def decision(number, action, job="Fetch", **details):
    return {
        "round": number,
        "job": job,
        "engine": "local",
        "started": next(CLOCK),
        "action": action,
        "details": details,
    }


def host(name, seconds):
    return {"host": name, "urls": 10, "seconds": seconds, "failures": 1, "bytes": 250_000, "delay": 0.1}


def long_crawl(rounds):
    profiles, decisions = [profile(0, "InjectA", 0.2)], []
    for number in range(1, rounds + 1):
        profiles += [
            profile(number, "GenerateA", 0.1, 0.12, score_taken=30.0, score_put_off=10.0),
            profile(number, "Fetch", 2.0 + number % 7, 1.1 * (2 + number % 7), hosts=[host(f"h{number}.test", number)]),
            profile(number, "UpdateDB", 1.0, 0.9),
        ]
        decisions.append(decision(number, "review", "", seconds=0.05, storing_seconds=0.01, note="Nothing to gain."))
    before, after = {"maps": 2, "uber": False, "same": 1}, {"maps": 2, "uber": True, "same": 1}
    times = {"predicted_before": 8.0, "predicted_after": 3.0}
    decisions += [
        decision(1, "change", before=before, after=after, reasons={"uber": "One container is enough."}, **times),
        decision(2, "rollback", before=after, after={"maps": 2, "same": 1}, reasons={}),
    ]
    return profiles, decisions


def page_of(profiles, decisions):
    return LexborHTMLParser(render("tuning", **tuning_figures(profiles, decisions)))


def rows(page):
    return [[cell.text(strip=True) for cell in row.css("td")] for row in page.css("tr")]


def test_the_error_leaves_out_early_rounds_and_short_jobs():
    unjudged = [profile(2, predicted=20.0), profile(3, seconds=0.49, predicted=20.0)]
    assert median_error(unjudged) is None
    assert median_error([*unjudged, profile(3, seconds=0.5, predicted=0.4)]) == pytest.approx(0.2)


def test_a_missing_prediction_is_a_miss():
    assert median_error([profile(3, predicted=2.0), profile(4, predicted=3.0), profile(5)]) == 0.5
    assert median_error([profile(3, predicted=2.0), profile(4)]) == math.inf


def test_the_model_is_compared_with_the_last_round_where_something_changed():
    profiles = [
        profile(2, seconds=1.0, workload={"records": 100}),
        profile(3, seconds=1.0, predicted=1.0, workload={"records": 120}),
        profile(4, seconds=2.0, predicted=2.5, workload={"records": 240}),
        profile(5, seconds=4.0, predicted=3.0, workload={"records": 240}, conf={"maps": 1}),
        profile(5, "LinkDBA"),
    ]
    assert against_last_round(profiles).jobs == 3
    assert against_last_round(reversed(profiles), changed_only=True) == (2, 0.25, 0.5)


def test_fifty_rounds():
    page = page_of(*long_crawl(50))
    figures = {item.css_first("dt").text(): item.css_first("dd").text() for item in page.css("dl div")}
    assert (figures["Rounds"], figures["Changes by the tuner"], figures["Median prediction error"]) == (
        "50",
        "1",
        "10%",
    )
    assert len(page.css(".bar")) == 51
    assert (len(page.css("circle")), len(page.css("circle.judged"))) == (150, 96)
    assert ["50", "30.000", "10.000", "25.0%"] in rows(page)
    assert [row[0] for row in rows(page) if row and row[0].endswith(".test")] == [
        f"h{n}.test" for n in range(50, 35, -1)
    ]


def test_only_settings_that_changed_are_listed():
    settings = [row for row in rows(page_of(*long_crawl(3))) if row and row[0] in ("maps", "uber", "same")]
    assert settings == [["uber", "false", "true", "One container is enough."], ["uber", "true", "default", ""]]


def test_a_host_is_summed_over_rounds():
    profiles = [profile(number, hosts=[host("a.test", 1.5)]) for number in (1, 2)]
    assert ["a.test", "3.0 s", "2", "20", "0.50", "100 ms"] in rows(page_of(profiles, []))


def test_without_decisions_or_predictions():
    text = page_of([profile(3)], []).body.text()
    for sentence in ("changed no setting", "No job of this crawl had a prediction", "a miss", "deferred no score"):
        assert sentence in text


def test_without_profiles():
    page = page_of([], [])
    assert "No job has been profiled yet" in page.body.text()
    assert not page.css("table, svg, h2")


def test_times_of_zero():
    assert len(page_of([profile(1, seconds=0.0, predicted=0.0)], []).css("circle")) == 1


def test_foreign_text_stays_text_and_the_page_loads_nothing():
    markup = '"><script>1</script><img src=x>'
    decisions = [
        decision(1, "change", before={markup: 1}, after={markup: markup}, reasons={markup: markup}),
        decision(1, "review", "", seconds=0.1, note=markup),
    ]
    html = render("tuning", **tuning_figures([profile(1, predicted=1.0, hosts=[host(markup, 1.0)])], decisions))
    page = LexborHTMLParser(html)
    assert not page.css("script, link, [src], [href]")
    assert "url(" not in html
    assert page.body.text().count(markup) == 5


@pytest.mark.parametrize(
    ("advice", "shown"),
    [
        ("`--refetch` tries them now.", "`refetch` tries them now."),
        ("rounds (--rounds, --top-n)", "rounds (`rounds`, `top_n`)"),
        ("Try --render auto.", "Try `render = auto`."),
        ("with -D db.fetch.outage.believed=a.test, the", "with the setting `db.fetch.outage.believed = a.test`, the"),
        ("at http://a.test/--depth", "at http://a.test/--depth"),
    ],
)
def test_advice_in_a_browser_names_no_flag(advice, shown):
    assert without_flags(advice) == shown


@given(st.lists(st.from_regex(r"[-+ @][ab <é]{0,12}", fullmatch=True), max_size=8))
@settings(derandomize=True)
def test_marking_a_diff_keeps_its_text(lines):
    assert sorted(sign + "".join(text for text, _ in pieces) for sign, pieces in marked_lines(lines)) == sorted(lines)
