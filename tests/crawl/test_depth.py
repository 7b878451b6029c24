"""--depth counts links from a seed, and --rounds counts rounds."""

import pytest

from dev.web import Response, redirect
from tests.stories import OTHER, article, articles

pytestmark = pytest.mark.slow

ALLOWED = ("-D", f"http.private.hosts.allowed={OTHER}")


def tree(request):
    return article(request.path, *(f"{request.path}{n}" for n in range(4)))


def test_a_repeat_goes_no_deeper(story):
    story.others = tree
    story.start("--depth", 2)
    said = story.repeat("--refetch")
    assert len(story.asked) == len(story.live()) == 5
    assert "A greater --depth goes further" in said
    story.repeat("--depth", 3)
    assert len(story.live()) == 21


def test_rounds_go_on_from_run_to_run(story):
    story.others = tree
    assert "Run it again" in story.start("--rounds", 2)
    story.repeat("--rounds", 1)
    assert len(story.live()) == 21


@pytest.mark.parametrize(("options", "pages"), [((), 21), (("--top-n", 3), 7)])
@pytest.mark.parametrize("obstacle", ["503", "robots.txt", "redirects"])
def test_retries_and_redirects_cost_no_depth(story, obstacle, options, pages):
    def once_busy(request):
        return Response(status=503) if request.count == 1 else request.path == "/" and tree(request)

    story.others = tree
    story.pages = {
        "503": {"/": once_busy},
        "robots.txt": {"/robots.txt": once_busy},
        "redirects": {"/go": redirect(story.web.url("/on", OTHER)), "/on": redirect(story.web.url("/"))},
    }[obstacle]
    story.start("--depth", 3, *options, *ALLOWED, seed="/go" if obstacle == "redirects" else "/")
    assert len(story.live()) == pages


def test_a_link_that_redirects_is_followed_at_the_last_depth(story):
    story.others = tree
    story.pages = {"/": article("/", "/old"), "/old": redirect("/new", 301)}
    story.start("--depth", 2, "-D", "http.redirect.max=0")
    assert story.live().keys() == {"/", "/new"}


def test_a_stored_page_that_becomes_a_seed_brings_its_links_within_the_depth(story):
    story.others = tree
    story.start("--depth", 2)
    story.start(seed="/1")
    assert sorted(story.asked) == ["/10", "/11", "/12", "/13"]


@pytest.mark.parametrize(
    ("target", "opened"),
    [
        ("/@ann", {"/@ann/posts"}),
        ("/users/ann/index.html", {"/users/ann/posts"}),
        ("/profile.php?id=7", {"/profile.php?id=7&tab=2"}),
        ("/?user=ann", {"/?tab=2&user=ann"}),
        ("/?lang=en", None),
        ("/en/home", None),
        ("/blog", None),
    ],
)
def test_a_seed_opens_only_the_part_of_a_site_that_it_redirects_to(story, target, opened):
    links = {"/@ann/posts", "/@anne", "/users/ann/posts", "/users/bob", "/profile.php?id=8", "/profile.php?id=7&tab=2"}
    links |= {"/?tab=2&user=ann", "/?user=bob"}
    away = story.web.url("", OTHER).rstrip("/")
    story.others = lambda r: article(r.path, *links) if r.host == OTHER else redirect(away + target)
    said = story.start(*ALLOWED, seed="/blog")
    assert {url.removeprefix(away) for url in story.live()} == {target, *(opened or links)}
    assert ("to which a seed redirects" in said) == bool(opened)


def test_a_short_link_with_the_profiles_path_opens_only_the_profile(story):
    away = story.web.url("/ann", OTHER)
    story.others = lambda r: article(r.path, "/", "/bob", "/ann/posts") if r.host == OTHER else redirect(away, 301)
    story.start(*ALLOWED, seed="/ann")
    assert story.live().keys() == {away, f"{away}/posts"}


def test_revisits_cost_no_depth(story):
    story.pages = articles(12)
    story.start("--depth", 2)
    said = story.repeat("--refetch", "--top-n", 4)
    assert sorted(story.asked) == sorted(story.pages)
    assert "not due" not in said


def test_a_sitemap_that_is_a_seed_has_its_pages_one_link_away(story):
    listed = f"<urlset><url><loc>{story.web.url('/listed')}</loc></url></urlset>"
    story.pages = {"/sitemap.xml": Response(listed, headers={"Content-Type": "application/xml"})}
    story.others = tree
    story.start("--depth", 2, seed="/sitemap.xml")
    assert story.asked == ["/sitemap.xml", "/listed"]


def test_every_sitemap_that_robots_txt_names_is_known(story):
    lines = "".join(f"Sitemap: {story.web.url(f'/{n}.xml')}\n" for n in range(1200))
    story.pages = {"/": article("/"), "/robots.txt": Response(lines, headers={"Content-Type": "text/plain"})}
    story.start("--rounds", 1)
    assert len(story.rows("export")) == 1201
