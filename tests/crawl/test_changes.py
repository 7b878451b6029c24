"""What a recrawl reports as changed, and what follows from that."""

import itertools
import json
import shutil

import pytest

from crawltune.model.run import Request
from dev.web import Response, serve
from tests.crawling import NO_DELAY, Folder, json_lines, run, short
from tests.prose import prose

HOME = "127.0.0.1"


class Shop:
    """Each answer has a token, a time and a side bar of its own."""

    def __init__(self):
        self.prices = {f"/p/{n}": 10 + n for n in range(6)}
        self.unlisted = []
        self._requests = itertools.count()

    def __call__(self, request):
        path = request.path.partition("?")[0]
        count = next(self._requests)
        if path == "/":
            facets = "".join(f'<a href="/?colour={n}">Colour</a>' for n in range(2))
            main = f"<h1>All</h1>{facets}" + "".join(f'<a href="/p/{n}?utm_id={count}">No. {n}</a> ' for n in range(6))
        elif price := self.prices.get(path):
            offer = json.dumps({"@type": "Product", "offers": {"price": price}})
            main = f'<h1>{path}</h1><p>{prose(path)}</p><p class="price">${price}</p>'
            main += f'<script type="application/ld+json">{offer}</script><input type="hidden" value="{count}">'
        else:
            return Response(status=404)
        side = f"Today: offer {count}" + "".join(f'<a href="{each}">New</a>' for each in self.unlisted)
        made = f"Made 2026-03-01 08:00:{count % 60:02d}"
        return Response(f"<title>{path}</title><main>{main}<p>{made}</p></main><aside>{side}</aside>")


@pytest.fixture
def shop(tmp_path):
    fields = ("-D", "fields.price=.price", "-D", "fields.offer=$..offers.price")
    with serve({HOME: (site := Shop())}) as web:
        site.web, site.where = web, ("--dir", tmp_path / "shop")
        run("crawl", web.url(), *site.where, *NO_DELAY, *fields, "--index", "--tune", "off")
        yield site


def changes(shop, *options):
    return {short(each.pop("url")): each for each in json_lines("changes", *shop.where, "--json", *options)}


def test_exactly_the_changed_prices_are_reported_and_indexed(shop):
    shop.prices |= {"/p/1": 99, "/p/late": 5}
    del shop.prices["/p/2"]
    shop.unlisted = ["/p/late"]
    said = run("crawl", *shop.where, "--add-days", 45).stderr
    found = changes(shop)
    assert {path: each["change"] for path, each in found.items()} == {
        "/p/1": "changed",
        "/p/2": "gone",
        "/p/late": "new",
    }
    assert found["/p/1"]["fields"] == {"price": {"old": "$11", "new": "$99"}, "offer": {"old": 11, "new": 99}}
    assert "\n-$11\n+$99\n" in found["/p/1"]["diff"]
    assert found["/p/2"]["fields"]["offer"] == {"old": 12, "new": None}
    assert "Pages: 1 new, 1 changed, 1 gone." in said
    assert "index: 2 sent to the embedded index, 1 deleted" in said
    assert 'price: "$11" -> "$99"' in run("changes", *shop.where).stdout
    pages = {short(each["url"]): each for each in json_lines("export", *shop.where)}
    assert (pages["/p/0"]["status"], pages["/p/1"]["status"]) == ("notmodified", "fetched")
    assert pages["/p/0"]["fetch_interval"] > pages["/p/1"]["fetch_interval"]

    run("crawl", *shop.where, "--refetch")
    run("prune", *shop.where)
    assert changes(shop) == {}
    assert changes(shop, "--run", 2) == found
    assert len(changes(shop, "--run", 1)) == 9
    assert "the last is run 3" in run("changes", *shop.where, "--run", 4, expect=2).stderr
    shutil.rmtree(shop.where[1] / "runs")
    assert "not kept" in run("changes", *shop.where, "--run", 1, expect=2).stderr


def test_a_new_field_is_no_change_but_reaches_the_export_and_the_index(shop):
    said = run("crawl", shop.web.url(), *shop.where, *NO_DELAY, "-D", "fields.name=h1", "--refetch", "--index").stderr
    assert changes(shop) == {}
    assert "Using the stored fields.offer, fields.price" in said
    assert "index: 9 sent" in said
    run("crawl", *shop.where, "-D", "fields.cost=$.json_ld[0].offers")
    (row,) = json_lines("export", *shop.where, "--match", "p/3", "--fields", "fields.name,fields.cost,fields.none")
    assert row == {"fields.name": "/p/3", "fields.cost": {"price": 13}, "fields.none": None}


@pytest.mark.parametrize("options", [(), ("--depth", 9)])
def test_what_an_interrupted_run_found_is_reported_by_the_one_that_follows(shop, options):
    shop.prices = dict.fromkeys(shop.prices, 99)
    with Folder(shop.where[1]).open() as crawl:
        crawl.begin_run(Request(None, 50_000, add_days=45))
        crawl.generate()
        crawl.fetch()
    said = run("crawl", *shop.where, *options).stderr
    assert ("Continuing run 2" in said) == (not options)
    assert len(changes(shop)) == 6
