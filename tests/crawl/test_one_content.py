"""What is delivered differs from last time only if the crawl has said so."""

import json
import random
import time

import pytest

from dev.web import Response
from tests.crawling import json_lines, short
from tests.stories import anchors, words

pytestmark = pytest.mark.slow

OLD = "Our office is closed on the first of May, and opens again on the day after."
NEW = "Our summer party takes place in the yard in July, and all are welcome to it."


class Site:
    """Each answer has a time and a campaign of its own."""

    def __init__(self, story, count, *, is_noisy=True):
        self.texts = {f"/p{n}": words(n) for n in range(count)}
        self.heads, self.notice, self.stock, self.asked = {}, OLD, "In stock", 0
        self.is_noisy, self.copies = is_noisy, {}
        story.others = self

    def page(self, path):
        self.asked += self.is_noisy
        made = f"Part {path} was generated at 2026-03-01 08:00:{self.asked % 60:02d}"
        notice = f'<div class="box"><p>{self.notice}</p></div>' * bool(self.notice)
        return (
            f"<title>{path}</title>{self.heads.get(path, '')}<main>{notice}<h1>Part {path}</h1>"
            f"<p>{self.texts[path]}</p>"
            f'<p class="own">See <a href="/?utm_campaign={self.asked}">all</a> but {words(path, 9)}.</p><p>{made}</p>'
            f'<p class="stock">{self.stock}</p></main>'
        )

    def __call__(self, request):
        path = request.path
        if path == "/":
            return Response(f"<title>All</title><main><p>{words(path)}</p></main><nav>{anchors(self.texts)}</nav>")
        if path in self.copies:
            return Response(self.copies[path])
        return Response(self.page(path)) if path in self.texts else None


def documents(story, *options):
    return story.rows("export", "--documents", *options)


@pytest.mark.parametrize("is_noisy", [False, True])
def test_a_new_notice_on_every_page_is_one_change_of_the_site(story, is_noisy):
    site = Site(story, 12, is_noisy=is_noisy)
    story.start()
    before = documents(story)
    assert not any(OLD in row["markdown"] for row in before.values())
    site.notice = NEW
    site.texts |= {"/p3": words("edited"), "/p12": words("late")}
    assert f'The template of 127.0.0.1 has changed. Nearly all its pages have gained: "{NEW}"' in story.repeat(
        "--refetch"
    )
    assert story.changes() == {"/p3": "changed", "/p12": "new"}
    assert NEW in story.run("changes").stderr
    assert NEW not in story.run("changes").stdout
    after = documents(story)
    assert {path for path in after if after[path] != before.get(path)} == {"/p3", "/p12"}
    assert not any(NEW in row["markdown"] for row in after.values())
    assert story.run("show", story.web.url("/p3"), "--markdown").stderr == f"Left out as its site's template: {NEW}\n"
    site.stock = "Sold out"
    story.repeat("--refetch")
    assert len(story.changes()) == 13


def test_a_new_banner_that_is_an_image_changes_no_page(story):
    site = Site(story, 12, is_noisy=False)
    story.start()
    before = documents(story)
    site.stock += '</p><p><a href="/"><img src="/sale.png" alt="Sale"></a>'
    story.repeat("--refetch")
    assert (story.changes(), documents(story)) == ({}, before)


def shop(story, form, values, layouts=("post",)):
    """Twelve pages, each with its value in the place of `@`."""
    for n, value in enumerate(values):
        own = form.replace("@", value).replace("HEAD", f"<h1>Part {n}</h1>").replace("TEXT", f"<p>{words(n)}</p>")
        story.pages[f"/p{n}"] = Response(f'<title>{n}</title><main class="{layouts[n % len(layouts)]}">{own}</main>')
    story.pages["/"] = Response(f"<p>{words('/')}</p><nav>{anchors(f'/p{n}' for n in range(12))}</nav>")


@pytest.mark.parametrize(
    ("form", "old", "new", "count"),
    [
        ("<div>@</div>HEAD TEXT", "", "Closed on Monday", 0),
        ("<div>@</div>HEAD TEXT", "", "Free shipping on orders over $50!", 0),
        ("HEAD TEXT<p>@</p>", OLD, NEW, 0),
        ('HEAD TEXT<div class="info">@</div>TEXT', OLD, NEW, 0),
        ("HEAD TEXT<p>@</p>", "Usually ships within 24 hours", "We cannot get it any more", 12),
        ("HEAD TEXT<p>@</p>TEXT", OLD, NEW, 12),
        ('HEAD TEXT<div class="warning">@</div>', OLD, NEW, 12),
        ("HEAD TEXT@", "<p>In stock<p hidden>Sold out", "<p hidden>In stock<p>Sold out", 12),
    ],
)
def test_what_every_page_shares_is_a_notice_or_its_own(story, form, old, new, count):
    shop(story, form, [old] * 12, ("post", "product"))
    story.start()
    shop(story, form, [new] * 12, ("post", "product"))
    story.repeat("--refetch")
    assert len(story.changes()) == count


def test_a_shared_text_with_a_link_of_its_own_or_one_that_the_site_has_dropped_is_content(story):
    form = f'HEAD TEXT<p><a href="https://files.test/@">{NEW}</a></p>'
    for values, changed in ((["a"] * 12, None), (list("bcdefghijklm"), 12), (list("acdefghijklm"), 1)):
        shop(story, form, values)
        story.start("--refetch")
        assert changed in (None, len(story.changes()))
    assert documents(story)["/p0"]["markdown"].endswith("(https://files.test/a)")


def test_the_same_bytes_in_another_charset_are_a_change_and_a_lower_limit_is_none(story):
    body = f"<title>T</title><p>{words(1, 300)} Чайник</p>".encode("windows-1251")
    for charset in ("iso-8859-1", "windows-1251"):
        story.pages["/"] = Response(body, headers={"Content-Type": f"text/html; charset={charset}"})
        story.start("--refetch")
    assert story.changes() == {"/": "changed"}
    story.repeat("-D", "http.content.limit=1000")
    assert documents(story)["/"]["markdown"].endswith("Чайник")


def test_a_paragraph_that_a_few_pages_gain_is_no_notice_even_if_only_they_are_asked_for(story):
    site = Site(story, 16, is_noisy=False)
    story.start()
    recalled = [f"/p{n}" for n in range(10, 16)]
    for path in recalled:
        site.texts[path] += "</p><p>This product has been recalled because it may catch fire. Stop using it at once."
    story.repeat("--refetch-matching", r"/p1\d")
    assert story.changes() == dict.fromkeys(recalled, "changed")


@pytest.mark.parametrize("is_noisy", [False, True])
def test_a_template_that_is_learned_late_leaves_delivered_pages_as_they_are(story, is_noisy):
    site = Site(story, 2, is_noisy=is_noisy)
    story.start()
    before = documents(story)
    assert OLD in before["/p0"]["markdown"]
    site.texts |= {f"/p{n}": words(n) for n in range(2, 14)}
    for _ in range(2):
        story.repeat("--refetch")
        after = documents(story)
        assert {path: after[path] for path in before} == before
        assert OLD not in after["/p9"]["markdown"]
    assert story.changes() == {}


def test_other_selectors_are_no_change_and_reach_the_next_delivery(story):
    Site(story, 2)
    story.start("--index")
    story.repeat("--refetch")
    since = time.time()
    said = story.repeat("--refetch", "-D", "content.keep=h1, .own, nav", "-D", "content.host.127.0.0.1.drop=.own a")
    assert "index: 3 sent" in said
    assert "Warning" not in said
    assert story.changes() == {}
    told = documents(story, "--changed-since", since)
    assert told["/p0"]["markdown"] == f"# Part /p0\n\nSee but {words('/p0', 9)}."
    assert told["/"]["markdown"].count("[more]") == 2
    assert story.rows("export", "--changed-since", since, "--fields", "url,markdown").keys() == told.keys()
    assert documents(story, "--changed-since", time.time()) == {}


def test_selectors_can_be_tried_without_a_request_and_bad_ones_are_named(story):
    Site(story, 1)
    said = story.start("-D", "content.keep=#nowhere", "-D", "content.host.other.test.keep=main")
    assert "content.keep matches none of 2 pages, which are extracted as usual" in said
    assert "content.host.other.test.keep matches no page" in said
    story.web.clear()
    url = story.web.url("/p0")
    assert words(0) in json.loads(story.run("show", url).stdout)["main_text"]
    tried = story.run("show", url, "--keep", ".stock, h1", "--markdown")
    assert (tried.stdout, story.asked) == ("# Part /p0\n\nIn stock\n", [])
    assert "matches 2 elements" in tried.stderr
    assert json.loads(story.run("show", url, "--drop", "body").stdout)["markdown"] is None
    assert "with content.drop, the first pages have no main content" in story.repeat("-D", "content.drop=main")
    for command in ("crawl", "export"):
        assert "content.drop is not a list of CSS" in story.run(command, "-D", "content.drop=p[", expect=2).stderr
    assert "content.host.HOST.keep" in story.run("crawl", "-D", "content.host.a.test=p", expect=2).stderr


def test_a_notice_in_place_of_one_page_keeps_its_copy(story):
    site = Site(story, 8)
    story.start()
    before = documents(story)
    site.copies["/p1"] = "<title>Shop</title><h1>Sorry</h1><p>We are down for maintenance, and will be back soon.</p>"
    assert "a notice was sent in place of the page" in story.repeat("--refetch")
    assert (documents(story), story.changes()) == (before, {})


def test_changes_can_be_limited_to_fields_and_can_span_runs(story):
    site = Site(story, 2)
    story.start("-D", "fields.stock=.stock")
    since = time.time()
    site.stock = "Sold out"
    story.repeat("--refetch-matching", "p0")
    site.stock, site.texts["/p1"] = "In stock", words("edited")
    story.repeat("--refetch")

    def told(*options):
        rows = json_lines("changes", "--dir", story.folder, "--json", *options)
        return sorted((row.get("run"), short(row["url"]), row["fields"].get("stock", {}).get("new")) for row in rows)

    assert told("--fields-only") == [(None, "/p0", "In stock")]
    assert told("--since", since) == [(2, "/p0", "Sold out"), (3, "/p0", "In stock"), (3, "/p1", None)]
    assert len(told("--since", "2000-01-01", "--fields-only")) == 4
    assert told("--since", time.time()) == []


def edit(site, chance, run):
    for number in range(3):
        path, other = chance.sample(sorted(site.texts), 2)
        match chance.choice(["edit", "edit", "link", "notice", "delete", "add", "hide", "copy", "alias", "mend"]):
            case "edit":
                site.texts[path] = words((run, number))
            case "link":
                site.texts[path] = f'{words(path)} <a href="https://elsewhere.test/{run}">form</a>'
            case "notice":
                site.notice = chance.choice(["", f"{NEW} It is number {run}."])
            case "delete":
                del site.texts[path]
                site.copies.pop(path, None)
            case "add":
                site.texts[f"/p{chance.randrange(20)}"] = words((run, number))
            case "hide":
                site.heads[path] = '<meta name="robots" content="noindex">'
            case "copy":
                site.copies[path] = site.copies[other] = site.page(other)
            case "alias":
                site.copies[path] = f'<link rel="canonical" href="{other}">{site.page(other)}'
            case "mend":
                site.heads, site.copies = {}, {}


def command(story, chance):
    """Returns the next crawl's options."""
    options = []
    match chance.choice(["remove", "exclude", "prune", "select", "field", *[""] * 4]):
        case "remove":
            story.run("remove", "--match", f"{chance.choice(sorted(documents(story).keys() - {'/'}))}$")
        case "exclude":
            options = ["--exclude", f"/p{chance.randrange(12)}"]
        case "prune":
            story.run("prune")
        case "select":
            options = ["-D", f"content.drop={chance.choice(['.own', '.stock'])}"]
        case "field":
            options = ["-D", f"fields.name={chance.choice(['h1', '.stock'])}"]
    return options


@pytest.mark.parametrize("seed", range(3))
def test_loading_each_runs_changes_gives_the_documents(story, seed):
    chance = random.Random(seed)
    site = Site(story, 14, is_noisy=seed != 0)
    story.start()
    since, loaded = time.time(), documents(story)
    for run in range(16):
        before = documents(story)
        edit(site, chance, run)
        options = command(story, chance)
        story.repeat(*options, *chance.choice([["--refetch"], ["--refetch"], ["--refetch-matching", "p1"]]))
        now = documents(story)
        if options[:1] != ["-D"]:
            assert {path for path in before.keys() & now if before[path] != now[path]} <= story.changes().keys()
        if chance.random() < 0.2:  # the loader has missed this run
            continue
        for path, row in documents(story, "--changed-since", since).items():
            if row.pop("change") == "gone":
                assert row["markdown"] is None
                loaded.pop(path, None)
            else:
                loaded[path] = row
        since = time.time()
        assert loaded == now
        assert documents(story, "--changed-since", since) == {}


def test_only_what_has_left_or_joined_the_documents_is_told(story):
    site = Site(story, 6, is_noisy=False)
    site.heads["/p5"] = '<meta name="robots" content="noindex">'
    site.copies["/p4"] = f'<link rel="canonical" href="/p3">{site.page("/p3")}'
    story.start()
    assert documents(story).keys() == {"/", "/p0", "/p1", "/p2", "/p3"}
    since = time.time()
    story.run("remove", story.web.url("/p2"))
    site.heads["/p1"] = site.heads["/p5"]
    site.texts |= {"/p5": words("edited"), "/p100": ""}
    site.copies["/p100"] = site.page("/p0")
    assert "leaves out the 2 that are noindex or duplicates" in story.repeat("--refetch")
    told = documents(story, "--changed-since", since)
    assert {path: row["change"] for path, row in told.items()} == {"/p1": "gone", "/p2": "gone"}
    assert story.changes().keys() == {"/p5", "/p100"}
    assert story.rows("changes", "--json", "--documents") == {}


def test_a_notice_is_recognised_although_the_seed_got_it_runs_ago(story):
    site = Site(story, 30, is_noisy=False)
    story.pages["/"] = lambda _: Response(site.page("/p0") + f"<nav>{anchors(site.texts)}</nav>")
    story.start()
    site.notice = NEW
    story.repeat(day=1)
    assert "The template of 127.0.0.1 has changed" in story.repeat("--revisit", 8, "--rounds", 1, day=2)
    assert not story.changes()
