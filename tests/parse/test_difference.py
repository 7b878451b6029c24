"""Which differences between two copies of a page are a change."""

import random
import uuid

import pytest

from crawltune.config import Settings
from crawltune.model.document import Choice, Content, Wanted
from crawltune.parse import comparison
from crawltune.parse.diff.compare import steadied
from crawltune.parse.diff.lines import unified
from crawltune.parse.pipeline import Pipeline
from crawltune.policy.notices import is_notice
from tests.parse.reading import response
from tests.prose import prose

PIPELINE = Pipeline(Settings({"parser.timeout": 0}), sandbox_all=False)


def content(body, content_type="text/html; charset=utf-8"):
    return PIPELINE.read(response(body.encode(), content_type))


def difference(*copies):
    return comparison.compare(PIPELINE, *(comparison.Copy(each, Wanted(url="http://a.test/")) for each in copies)).diff


def compare(layout, old, new):
    return difference(*(content(layout.replace("@", each)) for each in (old, new)))


IN_MAIN = f"<title>T</title><main><h1>T</h1><p>{prose(1)}</p><p>@</p></main>"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("2026-03-01T08:00:01Z", "2026-03-02T09:10:11Z"),
        ("Sun, 01 Mar 2026 08:00:01 GMT", "Mon, 02 Mar 2026 09:00:01 GMT"),
        ("Sun Mar  1 08:00:01 2026", "Mon Apr 13 09:00:01 2026"),
        ("Last updated on March 1, 2026.", "Last updated on April 12, 2026."),
        ("Page generated at 08:00 in no time", "Page generated at 09:15 in no time"),
        ("Stand: 01.03.2026, 08:00", "Stand: 02.03.2026, 09:00"),
        ("Rendered in 0.031 seconds", "Rendered in 0.4 seconds"),
        ("Served at 1772352001.5", "Served at 1772359999.25"),
        ("Posted 3 hours ago, 1,204 views", "Posted a day ago, 1,377 views"),
        ("Request ID: k3j4-Hh2", "Request ID: 99zz-Qa1"),
        ("10:15:02", "11:47:31"),
        ("Viewed 121 times", "Viewed 130 times"),
        ("Views: 121 | Comments: 3", "Views: 130 | Comments: 3"),
        ("Ann | 121 views | 3h ago", "Ann | 130 views | 5h ago"),
        ("Posted about 1 hour ago by Ann", "Posted yesterday by Ann"),
        ("Prices as of 1 March 2026, 09:00", "Prices as of 2 March 2026, 10:00"),
        ("Page created in 0.031 seconds with 11 queries.", "Page created in 0.04 seconds with 12 queries."),
        (
            "Generated on 2026-03-01 08:15:21 UTC, with 11 queries.",
            "Generated on 2026-03-02 08:15:22 UTC, with 9 queries.",
        ),
        ("<b>Generated:</b> <i>2026-03-01 08:15</i>", "<b>Generated:</b> <i>2026-03-02 09:15</i>"),
        *(
            [form.replace("@", each) for each in (uuid.UUID(int=7**40).hex, uuid.UUID(int=5**50).hex)]
            for form in (
                "Trace ID: <code>@</code>",
                "<table><tr><th>Server<td>a<tr><th>Request ID<td>@</table>",
                '<a href="https://s.test/a.pdf?Expires=@&amp;Signature=@&amp;Key-Pair-Id=k">The plan</a>',
                '<a href="/a?PHPSESSID=@&amp;page=2">Next</a>',
                '<a href="/a;jsessionid=@">Next</a>',
                '<a href="https://b.test/a_(b)?utm_campaign=@#top">Offer</a>',
                '<a href="/edit?_wpnonce=@&amp;id=1">Print</a>',
                '<a href="/cdn-cgi/l/email-protection#@">Write to us</a>',
                'A <img alt="Plan" src="https://s.test/a.png?X-Amz-Signature=@"> of it',
            )
        ),
        ('<input type="hidden" value="a1">', '<input type="hidden" value="b2">'),
    ],
)
def test_a_stamp_or_token_is_no_change(old, new):
    assert compare(IN_MAIN, old, new) is None


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("$19.99", "$18.99"),
        ("It is safe.", "It is not safe."),
        ("The concert is on 2026-05-01 at 19:00.", "The concert is on 2026-05-01 at 20:00."),
        ("Her time was 02:14:33.", "Her time was 02:14:35."),
        ("Deadline: 2027-03-01 23:59:59 UTC", "Deadline: 2027-04-01 23:59:59 UTC"),
        ("<table><td>Ferry<td>2026-01-02 10:30:00</table>", "<table><td>Ferry<td>2026-01-09 10:30:00</table>"),
        ("Breakfast is served at 7:30.", "Breakfast is served at 8:30."),
        ("It applies as of 1 March 2027.", "It applies as of 1 June 2028."),
        (f"SHA-256: {'a1' * 32}", f"SHA-256: {'b2' * 32}"),
        *(
            [form.replace("@", each) for each in (uuid.UUID(int=7**40).hex, uuid.UUID(int=5**50).hex)]
            for form in (
                "@",
                "The installer's MD5 checksum is @.",
                "<table><tr><th>Stage<th>Tenant<tr><td>Production<td>@</table>",
                "Use the token: @",
                '<a href="/files?id=@&amp;utm_source=x">The form</a>',
                'A <img alt="Plan" src="/plans/@.png"> of it',
            )
        ),
        ("Submit by 2027-03-01 23:59:59 UTC.", "Submit by 2027-03-08 23:59:59 UTC."),
        ("<h2>Deadline</h2>2027-03-01 23:59:59 UTC", "<h2>Deadline</h2>2027-03-08 23:59:59 UTC"),
        ("It includes 10,000 queries a month.", "It includes 1,000 queries a month."),
        ("It includes 10,000 page views.", "It includes 1,000 page views."),
        ("The firmware must be updated by 1 March 2027.", "The firmware must be updated by 1 May 2027."),
        ("The list will be updated on 1 March 2027.", "The list will be updated on 1 May 2027."),
        *(
            [form.replace("@", each) for each in ("12", "14")]
            for form in (
                "The old API is switched off as of @ March 2026 at 09:00.",
                "The notice must be served on @ March 2026.",
                "Judgment will be rendered on @ March 2026.",
                "Kick-off, local time: @:00",
                "Dinner is served @:00 in the great hall.",
                "Invoices are generated at @:00 every night.",
                "Answers are cached @ seconds by default.",
                "The scene is rendered in @ ms.",
                "Orders placed over @ days ago cannot be returned.",
                "Plan Basic: 3 sites, @,000 views, 1 user",
                "Send <code>timestamp: 17000000@</code>.",
                '<a href="/ticket?request_id=@">Your ticket</a>',
                "All applications for the grant must be with the office by</p><p>2027-03-@ 23:59:59 UTC",
            )
        ),
        ("It costs 14 euros", "It costs <del>14 euros</del>"),
        ("<pre>Generated on 2026-03-01</pre>", "<pre>Generated on 2026-03-02</pre>"),
        ("Card 4000123412341234", "Card 4000123412349999"),
        ("Updated 2026-03-01: it costs 5", "Updated 2026-03-02: it costs 6"),
        ("<pre>0f3a9c1e5b7d4a2c8e6f  a.tar</pre>", "<pre>77aa01bc45de9f3210ab  a.tar</pre>"),
        ("<li>first</li><li>second</li>", "<li>second</li><li>first</li>"),
    ],
)
def test_one_word_or_number_is_a_change(old, new):
    assert compare(IN_MAIN, old, new)


@pytest.mark.parametrize(
    "place", ["<aside>@</aside>", '<div class="promo">@</div>', "<footer>@</footer>", "<div>@</div>"]
)
def test_what_lies_around_the_content_is_no_change(place):
    assert compare(f"<main><h1>Kettle</h1><p>$5</p></main>{place}", "Try our teapot", "Try our spoons") is None


@pytest.mark.parametrize(
    "place",
    [
        '<aside class="buy-box">$@</aside>',
        '<div class="price price--promo">$@</div>',
        '<div class="card"><div class="card-footer">@</div></div>',
        '<div class="plan popular"><h2>Pro</h2><p>@ € a month</p></div>',
        "<button>Buy for $@</button>",
        "<article><header><h2>Model @</h2></header></article>",
        '<aside class="admonition">Keep @ m away.</aside>',
        "<figure><figcaption>Model @</figcaption></figure>",
        '<ul><li><a href="/a">Lid $@</a><li><a href="/b">Base $3</a></ul>',
        "<table>" + "<tr><th>Property<td>Its value" * 30 + "<tr><th>Size<td>@</table>",
    ],
)
def test_a_change_counts_wherever_a_page_puts_its_own_facts(place):
    assert compare(f"<main><h1>Kettle</h1><div><p>{prose(1)}</p><p>{prose(2)}</p></div>{place}</main>", "19", "17")


def test_the_price_of_other_goods_is_no_change():
    assert compare(IN_MAIN.replace("<p>@</p>", '<div class="related">Teapot $@</div>'), "19", "17") is None


def test_the_diff_shows_the_title_and_the_lines_that_changed():
    lines = "".join(f"<p>Line {n}</p>" for n in range(5000))
    layout = f"<title>@</title><p>Made 2026-03-01 08:00:0@</p>{lines}<pre>a\nb@\nc</pre>"
    assert compare(layout, "1", "2").split("\n") == [
        "@@ -1,2 +1,2 @@",
        "-Title: 1",
        "+Title: 2",
        " Made 2026-03-01 08:00:02",
        "@@ -5004,3 +5004,3 @@",
        " a",
        "-b1",
        "+b2",
        " c",
    ]


def test_a_page_that_defeats_extraction_is_compared_by_its_whole_text():
    assert "+Two." in compare("<span>" * 3000 + "Start. @", "One.", "Two.")


@pytest.mark.parametrize(
    ("new", "has_changed"),
    [
        ('{"stock": [4], "part": "bell"}', False),
        ('{ "part" : "bell",\n"stock" : [ 4 ] }', False),
        ('{"part": "bell", "stock": [4.0], "request_id": "a1"}', False),
        ('{"part": "bell", "stock": [3]}', True),
        ('{"part": "bell", "stock": [[4]]}', True),
        ('{"part": "bell", "stock": ["4"]}', True),
        ('{"part": "bell", "sold": [4]}', True),
        ('{"part": "bell", "stock": [4], "note": null}', True),
    ],
)
def test_json_changes_with_its_data_and_not_with_its_layout(new, has_changed):
    copies = (content(each, "application/json") for each in ('{"part": "bell", "stock": [4]}', new))
    assert (difference(*copies) is not None) == has_changed


@pytest.mark.parametrize("seed", range(50))
def test_a_diff_turns_the_old_lines_into_the_new(seed):
    chance = random.Random(seed)
    old = [str(chance.randrange(30)) for _ in range(chance.randrange(60))]
    new = [each for line in old for each in chance.choices([[line], [], [line, "new"], ["7"]], [12, 1, 1, 1])[0]]
    made, place = [], 0
    for line in filter(None, unified(old, new, old, new).split("\n")):
        if line.startswith("@@"):
            start = int(line.split()[1].split(",")[0][1:]) - 1
            made, place = made + old[place:start], start
            continue
        if line[0] != "+":
            assert old[place] == line[1:]
            place += 1
        made += [line[1:]] * (line[0] != "-")
    assert made + old[place:] == new


def test_the_diff_of_a_long_list_deletes_only_what_is_gone():
    old = [line for n in range(40_000) for line in (f"Item {n} costs 10", "In stock")]
    new = ["A new item", *(line.replace("0 costs 10", "0 costs 11") for line in old)]
    deleted = [line for line in unified(old, new, old, new).split("\n") if line.startswith("-")]
    assert deleted[:2] == ["-Item 0 costs 10", "-Item 10 costs 10"]
    assert all("0 costs 10" in line for line in deleted[:-1])


def test_a_line_that_both_copies_have_is_chosen_as_it_was():
    old = Choice(["menu", "text", "edge", "twice"], [1, 2], [])
    new = Choice(["menu", "banner", "text", "added", "edge", "twice", "twice"], [0, 2, 3, 6], [])
    assert steadied(old, new) == [2, 3, 4, 6]


@pytest.mark.parametrize(
    ("lines", "verdict"),
    [
        (["Sorry", "We are down for maintenance."], True),
        (["Error establishing a database connection"], True),
        (["Welcome to nginx!", prose(5)], True),
        (["Blue kettle", "This page is temporarily unavailable."], False),
        (["This product is no longer sold."], False),
        (["Caring for a kettle", "Switch it off for maintenance.", prose(5), prose(6), prose(7)], False),
    ],
)
def test_a_notice_is_told_from_a_page_that_has_shrunk(lines, verdict):
    assert is_notice(Content(["Blue kettle", prose(1)], "Shop"), Content(lines, "Shop")) == verdict
