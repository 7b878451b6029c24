import pytest

from crawltune.parse.extract.growth import asks_for_more, may_act, offers_more

MORE = (
    "Load more", "Show 20 more results", "More…", "View all comments", "Older posts", "Mehr anzeigen", "Voir plus",
    "Cargar más", "Carica altri", "Meer laden", "Pokaż więcej", "Показать ещё", "加载更多", "もっと見る", "더보기",
)  # fmt: skip
ACTING = (
    "Delete", "Yes, buy it", "Subscribe", "Log out", "Add more", "Show more and subscribe", "Add to cart", "Accept all",
    "Jetzt kaufen", "Supprimer", "Delete all the posts that I have written", "Delete this?",
)  # fmt: skip


@pytest.mark.parametrize("label", MORE)
def test_labels_that_ask_for_more(label):
    assert asks_for_more(label)
    assert not may_act(label)


@pytest.mark.parametrize("label", ["Buy more", "Learn more", "Next", "Show less", "Show password", ""])
def test_labels_that_do_not(label):
    assert not asks_for_more(label)


@pytest.mark.parametrize("label", ACTING)
def test_labels_that_act(label):
    assert may_act(label)


@pytest.mark.parametrize("label", ["How do I delete my account?", "Can I pay later?", "Cancellation policy", "Reviews"])
def test_headings_do_not_act(label):
    assert not may_act(label)


@pytest.mark.parametrize(
    ("html", "offers"),
    [
        ("<button type=button><span>Load more</span></button>", True),
        ("<a class=x href='#'>Cargar m&aacute;s</a>", True),
        ("<button class='btn js-load-more'>Tovább</button>", True),
        ("<ul></ul><div id=sentinel></div>", True),
        ('<div class="list infinite-scroll"><p>One</p></div>', True),
        ('<tr hx-get="/rows?page=2" hx-trigger="revealed">', True),
        ("<script>new IntersectionObserver(() => fetch('/next')).observe(end)</script>", True),
        ("<script>addEventListener('scroll', () => $.get('/next'))</script>", True),
        ("<script>onscroll = shrinkHeader</script><script>fetch('/visit')</script>", False),
        ("<details><summary>Care</summary><div></div></details>", True),
        ('<button aria-expanded="false" aria-controls="a">Care</button><div id="a" hidden></div>', True),
        ('<button aria-expanded="false" aria-controls="a">Care</button><div id="a" hidden>Wash it.</div>', False),
        ('<button class="[&>svg]:spin" aria-controls="a">Care</button><div id="a" @click="x => y"></div>', True),
        (f'<div class="{"x " * 400}[&>p]:big" role="tabpanel" id="a"></div>', True),
        ('<button aria-controls="a">Care</button><div data-id="a"></div><div id="a">Wash it.</div>', False),
        ("<details><summary>Care</summary><p>Wash it.</p></details>", False),
        ('<a href="/page/2">Load more</a>', False),
        ("<button aria-haspopup=menu>More</button>", False),
        ('<section id="sentinel"><h2>A sentinel</h2><p>Load more of it with infinite scroll.</p></section>', False),
        ("<script>addEventListener('scroll', shrinkHeader)</script>", False),
    ],
)
def test_which_pages_offer_more(html, offers):
    assert offers_more(html.encode()) == offers
