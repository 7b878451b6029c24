"""Pages that are left open in a browser."""

import shutil
import threading

import pytest
from playwright.sync_api import expect, sync_playwright

from dev.web import Response
from tests.airflow_dags.stand_in import StandIn, served_dashboard
from tests.stories import article, articles

pytestmark = pytest.mark.services

expect.set_options(timeout=30_000)


@pytest.fixture
def browser(monkeypatch, tmp_path):
    StandIn(monkeypatch, tmp_path)
    with served_dashboard() as url, sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium") or "chromium")
        yield chromium.new_context(base_url=url)
        chromium.close()


def test_open_pages_follow_a_second_run_from_its_first_failure_to_its_end(browser, story):
    story.pages = articles(5)
    story.start("--index")
    overview, failures, listed = (browser.new_page() for _ in range(3))
    for tab, path in ((overview, "/crawls/crawl"), (failures, "/crawls/crawl?view=failures"), (listed, "/")):
        tab.goto(path)
    overview.get_by_role("searchbox").fill("half a wor")

    goes_on, answered = threading.Event(), []

    def answer(request):
        answered.append(request.path)
        if len(answered) == 4:
            goes_on.wait(120)
        return Response("<b>no</b>", 410) if len(answered) == 2 else good[request.path]

    good, story.pages, story.others = story.pages, {}, answer
    (second := threading.Thread(target=story.repeat, args=("--refetch", "-D", "http.timeout=120000"))).start()
    try:
        expect(overview.locator("#done")).to_have_text("3 of 6")
        expect(overview.locator("h1 .state")).to_have_text("running")
        expect(listed.locator("td .state")).to_have_text("running")
        expect(failures.locator("#so-far")).to_contain_text("1 failed")
        expect(failures.locator(".entry")).to_contain_text(f"{answered[1]} HTTP 410", use_inner_text=True)
    finally:
        goes_on.set()
        second.join()
    expect(overview.locator("h1 .state")).to_have_text("idle")
    expect(overview.locator("#progress")).to_contain_text("Run 2 ended")
    expect(overview.get_by_text("running")).to_have_count(1)  # in "No crawl is running."
    expect(overview.get_by_role("searchbox")).to_have_value("half a wor")
    expect(overview.get_by_role("searchbox")).to_be_focused()
    browser.set_offline(True)
    expect(overview.get_by_role("alert")).to_be_visible()


def brightness(colour):
    """Relative luminance, as WCAG defines it."""
    shares = [int(each) / 255 for each in colour[4:-1].split(",")]
    linear = [each / 12.92 if each <= 0.04045 else ((each + 0.055) / 1.055) ** 2.4 for each in shares]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


def test_a_diff_marks_its_words_as_text_and_is_legible_in_both_themes(browser, story):
    story.pages = {"/": article("/", news="costs 10 euros")}
    story.start()
    story.pages = {"/": article("/", news="costs &lt;script&gt;12 euros")}
    story.repeat("--refetch")
    tab, airflow = browser.new_page(), browser.new_page()
    tab.goto("/crawls/crawl?view=changes")
    airflow.goto("/")
    expect(tab.locator("mark")).to_have_text(["10", "<script>12"])
    for theme in ("dark", "light"):
        airflow.evaluate("theme => localStorage.setItem('theme', theme)", theme)  # as Airflow's switch does
        expect(tab.locator("html")).to_have_css("color-scheme", theme)
        page = brightness(tab.evaluate("getComputedStyle(document.body).backgroundColor"))
        link = brightness(tab.evaluate("getComputedStyle(document.querySelector('.entry a')).color"))
        assert (page < 0.5) == (theme == "dark")
        assert (max(page, link) + 0.05) / (min(page, link) + 0.05) > 6
