"""A plain repeat finds what is new, and leaves the rest alone."""

import pytest

from dev.web import Response, redirect
from tests.stories import anchors, article

HOUR = 1 / 24
PER_PAGE = 4


def news(count, listing="/page/{}/", first="/", stories="/story/{}"):
    """The newest stories come first, and the older ones roll on."""
    paths = [stories.format(n) for n in reversed(range(count))]
    lists = [first, *(listing.format(n) for n in range(2, 2 + (count - 1) // PER_PAGE))]
    pages = {path: article(path, "/") for path in paths}
    for n, path in enumerate(lists):
        items = "".join(f'<li><a href="{each}">Story {each}</a>' for each in paths[n * PER_PAGE :][:PER_PAGE])
        pages[path] = Response(f"<title>News</title><main><ul>{items}</ul>{anchors(lists[n + 1 : n + 2])}</main>")
    return pages


def asked(story):
    return set(story.asked) - {"/robots.txt", "/sitemap.xml"}


@pytest.mark.parametrize("listing", ["/page/{}/", pytest.param("/older/{}", marks=pytest.mark.slow)])
def test_a_listing_is_followed_while_it_brings_something_new(story, listing):
    story.pages = news(20, listing)
    story.start()
    story.repeat()
    assert not asked(story)
    story.pages = news(26, listing)
    story.repeat(day=HOUR)
    assert asked(story) == {"/", listing.format(2), listing.format(3), *(f"/story/{n}" for n in range(20, 26))}
    story.repeat(day=2 * HOUR)
    assert asked(story) <= {"/", "/older/2"}
    story.repeat(day=2 * HOUR)
    assert not asked(story)


def test_a_section_behind_a_front_page_that_never_changes_is_watched(story):
    front = {"/": article("/", "/world/", "/about"), "/about": article("/about")}
    story.pages = news(3, first="/world/") | front
    story.start()
    story.pages = news(4, first="/world/") | front
    story.repeat(day=1)
    assert asked(story) == {"/", "/world/", "/story/3"}
    story.repeat(day=20)
    story.repeat(day=20 + HOUR)
    assert asked(story) == {"/", "/world/"}


@pytest.mark.slow
def test_a_list_that_never_brings_anything_is_looked_at_ever_more_seldom(story):
    story.pages = news(3, first="/manual/") | {"/": article("/", "/manual/")}
    story.start()
    looks = [day for day in (1, 8, 9, 10.5, 12, 13.2) if story.repeat(day=day) and "/manual/" in asked(story)]
    assert looks == [1, 8, 10.5, 13.2]


@pytest.mark.slow
def test_a_box_of_recent_posts_makes_no_article_a_list(story):
    def site(count):
        recent = [f"/story/{n}" for n in range(count)]
        return {path: article(path, *recent) for path in ["/", *recent]}

    story.pages = site(6)
    story.start()
    story.pages = site(9)
    story.repeat(day=31)
    assert len(asked(story)) == 10
    story.repeat(day=32)
    assert asked(story) == {"/"}


@pytest.mark.parametrize("setting", ["db.fetch.schedule.class=fixed", "db.fetch.interval.default=604800"])
def test_what_the_user_has_scheduled_holds(story, setting):
    story.pages = news(2)
    story.start("-D", setting)
    story.repeat(day=1)
    assert not asked(story)


@pytest.mark.slow
def test_an_interval_that_the_user_gave_holds_through_a_replay(story):
    story.pages = news(2)
    story.start("-D", "db.fetch.interval.default=604800")
    assert [day for day in (6, 7.1, 8, 14.2, 15, 21.3) if story.repeat(day=day) and asked(story)] == [7.1, 14.2, 21.3]


@pytest.mark.slow
def test_a_seed_that_redirects_is_watched_with_its_target(story):
    story.pages = news(2, first="/en/") | {"/": redirect("/en/")}
    story.start()
    story.pages |= news(3, first="/en/")
    story.repeat(day=HOUR)
    assert asked(story) == {"/", "/en/", "/story/2"}
    story.pages |= news(4, first="/2027/") | {"/": redirect("/2027/")}
    story.repeat(day=2 * HOUR)
    assert "/story/3" in asked(story)


@pytest.mark.slow
def test_a_section_whose_stories_the_front_page_has_found_is_looked_at_with_it(story):
    def site(count, shown):
        front = article("/", "/world/", "/about", *(f"/story/{n}" for n in shown))
        return news(count, first="/world/") | {"/": front, "/about": article("/about", "/", "/world/")}

    story.pages = site(2, [0, 1])
    story.start()
    story.pages = site(4, [0, 1, 3])
    story.repeat(day=HOUR)
    assert asked(story) == {"/", "/world/", "/story/2", "/story/3"}


@pytest.mark.slow
def test_links_that_redirect_are_leads_too(story):
    def site(count):
        pages = news(count)
        stories = [path for path in pages if path.startswith("/story")]
        return pages | {path: redirect(f"{path}/", 301) for path in stories} | {f"{p}/": pages[p] for p in stories}

    story.pages = site(8)
    story.start()
    story.pages = site(14)
    story.repeat(day=HOUR)
    assert {f"/story/{n}/" for n in range(8, 14)} <= asked(story)
