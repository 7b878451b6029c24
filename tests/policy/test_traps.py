import pytest

from crawltune.policy.traps import Sample, alike_among, gist_of, held_by, own_images, own_words, untried_among
from crawltune.urls import patterns

SITE = "http://a.test"
TOKEN = "3f9a1c07be52d846"


def sample(path, text, age=0, images=()):
    url = SITE + path
    return Sample(age, 1, url, *gist_of(url, own_words(url, text, str), images))


@pytest.mark.parametrize(
    ("path", "is_generated"),
    [("/libasan8/", False), ("/libx11data/", False), (f"/{TOKEN}/", True), ("/deadbe12/", True), ("/12345678", True)],
)
def test_a_name_with_a_version_is_no_token(path, is_generated):
    assert patterns.is_generated(SITE + path) == is_generated


@pytest.mark.parametrize(
    ("link", "counts_on"), [("/week/-1", True), ("/week/8/", True), ("/week/8/notes", False), ("/weeks/8", False)]
)
def test_only_a_numbered_page_that_links_to_its_like_counts_on(link, counts_on):
    assert patterns.counts_on(f"{SITE}/week/7", [SITE + link]) == counts_on


@pytest.mark.parametrize(
    ("one", "other", "are_the_same"),
    [
        ("Monday, 5 January 2026: closed", "Friday, 13 March 2027: closed", True),
        ("05.01.2026: closed", "13.03.2027: closed", True),
        ("Week 2: Mon 5 Tue 6", "Week 3: Mon 12 Tue 13", True),
        ("5 January 2026: high 12, low 3", "6 January 2026: high 14, low 3", False),
        ("5 January 2026: high 12, low 3", "6 January 2026: high 3, low 12", False),
    ],
)
def test_a_date_is_no_content_and_a_reading_is(one, other, are_the_same):
    assert (sample("/?day=100", one).word_set_hash == sample("/?day=101", other).word_set_hash) == are_the_same


@pytest.mark.parametrize(
    ("tag", "images"),
    [
        (f'<IMG alt="" src="/i/{TOKEN}.png?v=17">', {f"/i/{TOKEN}.png"}),
        ('<img src="data:image/gif;base64,AA" data-src=/7.jpg>', {"/7.jpg"}),
        ('<img src="/show?id=5&amp;r=81723">', {"/show/5"}),
        (f'<img src="/s/{TOKEN}/logo.png">', {"/s/logo.png"}),
        ('<img src="/i/77aa88bb99/full.png">', {"/i/77aa88bb99/full.png"}),
        ('<script src="/a.js">', set()),
    ],
)
def test_images_count_without_what_is_made_for_a_request(tag, images):
    assert own_images(f"{SITE}/?id=5", tag.encode(), [f"{SITE}/s/{TOKEN}/next"]) == images


@pytest.mark.parametrize(
    ("path", "text", "images", "is_alike"),
    [
        ("/?a=x&b=y", "Found 700 800 500", ["logo"], True),
        ("/?a=x&b=y", "Found 700 800 900", [], False),
        ("/?a=x&b=y", "Found 300 400 500", ["photo"], False),
        ("/?a=x&b=y", "Lost 300 400 500", [], False),
        ("/?a=z", "Found 700 400 500", [], False),
        ("/?start=1000", "Found 1001 1020 500", [], True),
        ("/?start=1000", "Found 1001 1020 1007", [], False),
    ],
)
def test_alike_pages(path, text, images, is_alike):
    earlier = [sample(each, "Found 300 400 500", 1, ["logo"]) for each in ("/?a=x", "/?b=y")]
    assert (SITE + path in alike_among([*earlier, sample(path, text, 0, images)])) == is_alike


@pytest.mark.parametrize(
    ("link", "is_held"),
    [
        ("/build?id={n}0", True),
        ("/build?id={n}&q={word}", True),
        ("/build?id={n}&q=log", False),
        ("/build?id={n}&doc={word}", False),
        ("/log?id={n}", False),
    ],
)
def test_a_kind_of_page_is_tried_before_it_is_held_back(link, is_held):
    samples = [sample(f"/build?id={n}&q=all", "Passed") for n in range(100, 140)]
    names = ["".join(chr(97 + int(digit)) for digit in str(n)) for n in range(100, 140)]
    links = {page.url: [SITE + link.format(n=200 + n, word=names[n])] for n, page in enumerate(samples)}
    untried = untried_among(links, samples, set(links), 32)
    assert {bool(held_by(url, own[0], {f"{SITE}/*?id=*"}, untried)) for url, own in links.items()} == {is_held}
