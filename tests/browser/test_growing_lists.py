"""Lists that grow, folds that load, and what may not be pressed."""

import json
import re
from itertools import pairwise

import pytest

from dev.web import Response, serve
from tests.crawling import NO_DELAY, json_lines, run

pytestmark = pytest.mark.services
AUTO = {"fetcher.render": "auto"}
HOME = "127.0.0.1"
TOOLS = """
const get = (url, options) => fetch(url, options).then((r) => r.json());
const row = (n) => `<p style="height:100px;margin:0"><a href="/item/${n}">Row ${n}</a></p>`;
let next = 0, busy = false;
const more = async (after = () => {}) => {
  if (busy || next < 0) return;
  busy = true;
  const rows = await get(`/rows?${location.pathname}&page=${next}`);
  next = rows.length ? next + 1 : -1;
  list.insertAdjacentHTML("beforeend", rows.map(row).join(""));
  after();
  busy = false;
};
const isNearEnd = (box = document.documentElement) => box.scrollTop + box.clientHeight > box.scrollHeight - 50;
const range = (from, count) => Array.from({length: count}, (_, i) => from + i).filter((n) => n < 40);
const watch = (node, then) => new IntersectionObserver((all) => all[0].isIntersecting && then()).observe(node);
"""
LIST = "<div id=list></div>"
BOX = "<div id=box style='height:300px;overflow:auto'>{}</div>"
SCROLLED = "addEventListener('scroll', () => isNearEnd() && more()); more()"
TALL = "<div id=list style='height:4000px;position:relative;box-sizing:border-box'></div>"


def app(body, script):
    return Response(f"<!doctype html><meta charset=utf-8><title>App</title>{body}<script>{TOOLS}{script}</script>")


LISTS = {
    "/window": app(LIST, SCROLLED),
    "/debounced": app(
        LIST, "let t; onscroll = () => { clearTimeout(t); t = setTimeout(() => isNearEnd() && more(), 300) }; more()"
    ),
    "/sentinel": app(f"{LIST}<div id=end></div><div style='height:2000px'>Foot</div>", "watch(end, more)"),
    "/unscrollable": app(f"<style>p {{height: 9px !important}}</style>{LIST}<div id=end></div>", "watch(end, more)"),
    "/polled": app(LIST, "setInterval(() => isNearEnd() && more(), 300); more()"),
    "/box": app(BOX.format(LIST), "box.onscroll = () => isNearEnd(box) && more(); more()"),
    "/locked": app(
        f"<body style='position:fixed;overflow:hidden;height:100%'>{LIST}"
        "<div style='position:fixed;inset:0'><button onclick=\"get('/act')\">Accept all</button></div>",
        SCROLLED,
    ),
    "/button": app(
        f"{LIST}<p id=count></p><button id=b>Weitere Artikel laden</button>",
        "b.onclick = () => more(() => { count.textContent = `Seen ${next}`; next < 0 && b.remove() }); more()",
    ),
    "/trimmed": app(
        LIST,
        "const trim = () => { while (list.children.length > 12) list.firstChild.remove() };"
        "addEventListener('scroll', () => isNearEnd() && more(trim)); more()",
    ),
    "/virtual": app(
        BOX.format(TALL),
        "(box.onscroll = () => { const first = Math.floor(box.scrollTop / 100);"
        "list.style.paddingTop = first * 100 + 'px'; list.innerHTML = range(first, 4).map(row).join('') })()",
    ),
    "/pool": app(
        TALL,
        "list.innerHTML = range(0, 9).map(row).join('');"
        "(onscroll = () => range(Math.floor(scrollY / 100), 9).forEach((n) => { const p = list.children[n % 9];"
        "p.style.position = 'absolute'; p.style.top = n * 100 + 'px';"
        "p.firstChild.href = '/item/' + n; p.firstChild.firstChild.data = 'Row ' + n }))()",
    ),
}


def site(pages, last=4):
    def answer(request):
        if found := re.fullmatch(r"/rows.*page=(\d+)", request.path):
            page = int(found[1])
            return Response(json.dumps(list(range(10 * page, 10 * page + 10)) if page < last else []))
        if request.path.startswith("/text/"):
            return Response(json.dumps(f"Loaded {request.path[6:]}."))
        return pages.get(request.path)

    return serve({HOME: answer})


def crawl(folder, *options):
    said = run("crawl", *options, "--dir", folder.location, "--depth", "1", *NO_DELAY).stderr
    rows = json_lines("export", "--dir", folder.location, "--fields", "url,text,error,markdown,signature")
    return {"/" + row["url"].split("/", 3)[3]: row for row in rows}, said


def numbers(page):
    return [int(each) for each in re.findall(r"Row (\d+)", page["text"])]


def seeds(web, paths, tmp_path):
    (file := tmp_path / "seeds.txt").write_text("\n".join(map(web.url, paths)))
    return file


def test_each_kind_of_list_gives_its_rows_once_in_order_and_the_same_again(folder, tmp_path):
    with site(LISTS) as web:
        first, _ = crawl(folder, seeds(web, LISTS, tmp_path), "--render", "auto")
        second, _ = crawl(folder, "--refetch")
    assert {path: numbers(first[path]) for path in LISTS} == {path: list(range(40)) for path in LISTS}
    for path in LISTS:
        assert not first[path]["error"]
        assert len(set(re.findall(r"/item/\d+", first[path]["markdown"]))) == 40
        assert second[path]["signature"] == first[path]["signature"], path
    assert first["/button"]["text"].count("Seen") == 1
    assert "/act" not in web.paths()


FOLDS = """<h1>Kettle</h1>
<details id=d><summary>Care</summary><div></div></details>
<section><h3><button aria-expanded=false aria-controls=one>How do I cancel my order?</button></h3>
<div id=one hidden></div>
<h3><button aria-expanded=false aria-controls=two>Delivery</button></h3><div id=two hidden>Loading…</div></section>
<div role=tablist><button role=tab aria-selected=true>About</button><button role=tab>Sizes</button>
<button role=tab>Reviews</button></div><div role=tabpanel id=panel><p>Sent first.</p></div>
<form action=/act><button>Show more</button></form><a href=/away onclick="get('/act')">Load more</a>
<button aria-expanded=false onclick="get('/act')">Delete</button><button onclick="get('/act')">Buy more</button>
<button class=load-more onclick="get('/act')">Subscribe</button>
<button onclick="get('/act', {method: 'DELETE'});
  get('/posts/7/delete', {method: 'POST'})">More posts</button>
<button id=b onclick="location = '/act'">See more</button>
<button id=c onclick="document.forms[0].submit()">View more</button>"""
OPENING = """
d.ontoggle = async () => (d.lastChild.textContent = await get("/text/care"));
for (const button of document.querySelectorAll("[aria-controls]")) button.onclick = async () => {
  for (const other of [one, two]) [other.hidden, other.innerHTML] = [true, ""];
  const own = window[button.getAttribute("aria-controls")];
  [own.hidden, own.textContent] = [false, await get("/text/" + own.id)];
};
for (const tab of document.querySelectorAll("[role=tab]")) tab.onclick = async () =>
  (panel.firstChild.textContent = await get("/text/" + tab.textContent));
"""
ROUTED = "b.onclick = () => { history.pushState(0, '', '/other'); document.body.innerHTML = '<h1>Elsewhere</h1>' }"


def test_folds_are_opened_and_nothing_acts_or_leaves(folder, tmp_path):
    pages = {"/": app(FOLDS, OPENING), "/routed": app("<p>Here</p><button id=b>See more</button>", ROUTED)}
    with site(pages) as web:
        found, _ = crawl(folder, seeds(web, pages, tmp_path), "--render", "auto")
    said = re.findall(r"(?:Loaded|Sent) (\w+)\.", found["/"]["text"])
    assert said == ["care", "one", "two", "first", "Sizes", "Reviews"]
    assert "Loading" not in found["/"]["text"]
    assert {path for path in web.paths() if not path.startswith("/text/")} == set(pages)
    assert found["/routed"]["text"] == "Here See more"


def test_each_step_keeps_the_delay_even_if_that_is_longer_than_our_patience(folder):
    pages = {"/": LISTS["/window"], "/robots.txt": Response("User-agent: *\nCrawl-delay: 3")}
    with site(pages, last=2) as web:
        found, _ = crawl(folder, web.url(), "--render", "auto")
    assert numbers(found["/"]) == list(range(20))
    hits = [hit for hit in web.log if hit.path.startswith("/rows")]
    assert [after.start - before.end >= 3 for before, after in pairwise(hits)] == [True, True]


@pytest.mark.parametrize(
    ("setting", "rows"),
    [("render.expand.steps=2", 30), ("render.max.requests=2", 20), ("render.expand.timeout=1", None)],
)
def test_an_endless_list_is_cut_and_the_summary_names_the_limit(folder, setting, rows):
    with site({"/": LISTS["/debounced"]}, last=10_000) as web:
        found, said = crawl(folder, web.url(), "--render", "auto", "-D", setting)
    assert numbers(found["/"]) == list(range(rows or len(numbers(found["/"])) or 10))
    assert not rows or len(web.paths()) == 1 + rows // 10
    assert setting.partition("=")[0] in found["/"]["error"]
    assert found["/"]["error"] in said


def test_a_list_that_robots_txt_ends_says_so(folder):
    pages = {"/": LISTS["/window"], "/robots.txt": Response("User-agent: *\nDisallow: /*page=2")}
    with site(pages) as web:
        found, _ = crawl(folder, web.url(), "--render", "auto")
    assert numbers(found["/"]) == list(range(20))
    assert "robots.txt" in found["/"]["error"]
