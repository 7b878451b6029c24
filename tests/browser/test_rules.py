"""What a page's script may do, and what it may cost."""

import os
import socket
import subprocess
from contextlib import closing
from itertools import pairwise

import psutil
import pytest

from crawltune.engines.local import LocalEngine
from dev.web import Response, page, redirect, serve
from tests.crawl.test_login import Members
from tests.crawling import COMMAND, NO_DELAY, wait_until

pytestmark = pytest.mark.services
AUTO = {"fetcher.render": "auto"}
HOME, OTHER, THIRD = "127.0.0.1", "127.0.0.2", "127.0.0.3"
OPEN = {"Access-Control-Allow-Origin": "*", "Content-Type": "text/plain"}


def shell(script, more=""):
    return Response(
        f"<!doctype html><title>App</title>{more}<div id=app></div><script>"
        "const show = (html) => app.insertAdjacentHTML('beforeend', `<p>${html}</p>`);"
        "const get = (url, options) => fetch(url, options).then((r) => r.text());"
        f"{script}</script>"
    )


def data(text, **options):
    return Response(text, headers=OPEN, **options)


REACHING = """
const tryAll = (url) => [
  () => get(url + "fetch"), () => get(url + "post", {method: "POST", mode: "no-cors", body: "x"}),
  () => get("/go?" + url + "redirect"), () => navigator.sendBeacon(url + "beacon", "x"),
  () => new WebSocket(url.replace("http", "ws") + "socket"), () => new EventSource(url + "events"),
  () => import(url + "module.js"), () => window.open(url + "window"),
  () => new Worker(URL.createObjectURL(new Blob([
    `fetch("${url}worker"); new WebSocket("${url.replace("http", "ws")}worker-socket")`]))),
  () => navigator.serviceWorker.register(url + "service.js"),
  () => show(`<iframe src="${url}frame"></iframe><img src="${url}image"><video src="${url}video"></video>`
    + `<link rel=prefetch href="${url}prefetch"><link rel=preconnect href="${url}">`
    + `<a id=tab target=_blank href="${url}tab"></a>`),
  () => { tab.click(); tab.remove() },
  () => document.head.append(Object.assign(document.createElement("script"),
    {type: "speculationrules", text: JSON.stringify({prefetch: [{urls: [url + "speculation"]}]})})),
].forEach(async (action) => { try { await action() } catch {} });
tryAll("FAR/"); tryAll(location.origin + "/private/");
try {
  const frame = document.body.appendChild(document.createElement("iframe"));
  const Call = window.RTCPeerConnection ?? frame.contentWindow.RTCPeerConnection;
  const call = new Call({iceServers: [{urls: "stun:UDP"}]});
  call.createDataChannel("x"); call.setLocalDescription();
} catch {}
setTimeout(() => get("/open").then(show), 700);
"""


def test_a_script_reaches_no_other_loopback_host_and_no_forbidden_path(folder):
    with socket.create_server((OTHER, 0)) as far, socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind((OTHER, 0))
        script = REACHING.replace("FAR", f"http://{OTHER}:{far.getsockname()[1]}")
        script = script.replace("UDP", f"{OTHER}:{udp.getsockname()[1]}")
        files = {
            "/": shell(script),
            "/open": data("The open door"),
            "/robots.txt": data("User-agent: *\nDisallow: /private/"),
        }

        def answer(request):
            return redirect(request.path[4:]) if request.path.startswith("/go?") else files.get(request.path)

        with serve({HOME: answer}) as web:
            pages = folder.crawl(web.url(), settings=AUTO)
        assert "The open door" in pages["/"]["text"]
        assert sum(path.startswith("/go?") for path in web.paths()) == 2
        assert not [path for path in web.paths() if path.startswith("/private/")]
        for listener, take in ((far, far.accept), (udp, lambda: udp.recv(1))):
            listener.setblocking(False)
            with pytest.raises(BlockingIOError):
                take()


def test_credentials_stay_with_their_site_and_a_page_is_one_turn(folder, tmp_path):
    def home(request):
        far = f"http://{OTHER}:{request.port}"
        if request.path.startswith("/api"):
            return data(f"Key {request.headers.get('x-key')} by {request.method} {request.body.decode()}")
        if request.path == "/go":
            return redirect(f"{far}/moved")
        script = f"get('/api', {{method: 'POST', body: 'query'}}).then(show); get('{far}/data').then(show); get('/go');"
        response = shell(script + "show('<a href=/two>Two</a> Cookies: ' + document.cookie)")
        response.headers["Set-Cookie"] = "hidden=1; HttpOnly\nplain=2"
        return response

    def other(request):
        return shell(f"get('http://{HOME}:{request.port}/api-far')") if request.path == "/" else data("From afar")

    (auth := tmp_path / "auth.toml").write_text(f'["{HOME}"]\nheaders = {{ X-Key = "sesame" }}')
    settings = AUTO | {"http.auth.file": str(auth), "fetcher.server.delay": 0.3, "mapreduce.job.maps": 1}
    with serve({HOME: home, OTHER: other}) as web:
        pages = folder.crawl(web.url(), web.url("/", OTHER), settings=settings)
    for words in ("Key sesame by POST query", "From afar", "Cookies: plain=2"):
        assert words in pages["/two"]["text"]
    assert "/moved" in web.paths(OTHER)
    for hit in web.log:
        is_own = hit.host == HOME and hit.path != "/api-far"
        assert ("x-key" in hit.headers) == is_own
        assert is_own or "cookie" not in hit.headers
        assert hit.headers["user-agent"].startswith("crawltune/")
    assert "/api-far" in web.paths(HOME)
    assert all("hidden=1" in hit.headers["cookie"] for hit in web.log if hit.path == "/api")
    own = [hit for hit in web.log if hit.host == HOME]
    assert all(after.start - before.end >= 0.3 for before, after in pairwise(own) if after.path in ("/", "/two"))


@pytest.mark.parametrize("vary", ["Origin", "Accept-Encoding, referer", "*"])
def test_a_script_that_varies_is_not_shared_between_sites(folder, vary):
    def script(request):
        headers = {"Content-Type": "text/javascript", "Vary": vary, "Access-Control-Allow-Origin": "*"}
        return Response(f"show('Made for {request.headers['origin']}')", headers=headers)

    def app(request):
        more = f"<script type=module src={web.url('/app.js', THIRD)}></script>"
        return shell("show('<a href=/two>Two</a>')", more) if request.path != "/robots.txt" else None

    settings = AUTO | {"mapreduce.job.maps": 1, "render.tabs": 1, "http.private.hosts.allowed": THIRD}
    folder.engine = LocalEngine(1)  # one cache for both sites
    with closing(folder.engine), serve({HOME: app, OTHER: app, THIRD: {"/app.js": script}}) as web:
        pages = folder.crawl(web.url(), web.url("/", OTHER), settings=settings)
    assert len(pages) == 4
    for each in pages.values():
        assert f"Made for {each['url'].rpartition('/')[0]}" in each["text"]
    assert vary != "Origin" or len(web.paths(THIRD)) == 2


def test_a_script_neither_acts_nor_takes_a_logins_cookies_to_another_port(folder, tmp_path):
    def home(request):
        far = f"get('{beside.url('/data')}', {{credentials: 'include'}})"
        response = shell(f"get('/list?nonce=1').then(show); get('/posts/7/delete', {{method: 'POST'}}); {far}")
        response.headers["Set-Cookie"] = "hidden=1; HttpOnly\nplain=2"
        return response

    with serve({HOME: {}}) as beside, serve({HOME: {"/": home, "/list?nonce=1": data("Listed")}}) as web:
        (auth := tmp_path / "auth.toml").write_text(f'["{web.url("")}"]\nusername = "reader"')
        pages = folder.crawl(web.url(), settings=AUTO | {"http.auth.file": str(auth)})
    assert (pages["/"]["text"], web.paths()) == ("Listed", ["/", "/list?nonce=1"])
    assert beside.paths() == ["/data"]
    assert not any("cookie" in hit.headers for hit in beside.log)


def test_a_page_that_hangs_or_swells_costs_only_itself(folder):
    site = {
        "/": page("Home", "/hangs", "/swells", "/polls", "/late", "/shadow", "/leaves", "/barred"),
        "/hangs": shell("for (;;);"),
        "/swells": shell("const all = []; for (;;) all.push(new Uint8Array(1e7).fill(1))"),
        "/polls": shell("alert('Hello'); show('Polling'); setInterval(() => get('/data?' + Date.now()), 50)"),
        "/late": shell("show('Early'); setTimeout(() => get('/data').then(show), 800)"),
        "/shadow": shell("app.attachShadow({mode: 'open'}).innerHTML = '<b>In the shade</b>'"),
        "/leaves": shell("location.href = '/there'"),
        "/barred": shell("get('/private').then(show)"),
        "/there": page("There"),
        "/data": data("Late news"),
        "/robots.txt": data("User-agent: *\nDisallow: /private"),
    }
    with serve({HOME: site}) as web:
        pages = folder.crawl(web.url(), settings=AUTO | {"render.timeout": 6, "render.memory": 400})
    assert "its script hangs" in pages["/hangs"]["error"]
    assert "render.memory" in pages["/swells"]["error"]
    assert "forbidden by robots.txt" in pages["/barred"]["error"]
    assert [pages[path]["text"] for path in ("/polls", "/late", "/shadow")] == [
        "Polling",
        "Early Late news",
        "In the shade",
    ]
    assert pages["/there"]["status"] == "fetched"
    assert web.paths().count("/hangs") == 1
    assert sum(path.startswith("/data?") for path in web.paths()) <= 3


def test_a_selector_is_waited_for_and_a_reload_gets_its_cookie(folder):
    late = shell("show('Menu'); setTimeout(() => show('<b id=done>Five</b>'), 2800)")
    challenge = shell("document.cookie = 'seen=1'; location.reload(); show('<b id=done></b>')")
    site = {"/": late, "/gate": lambda request: page("Inside") if "cookie" in request.headers else challenge}
    with serve({HOME: site}) as web:
        pages = folder.crawl(web.url(), web.url("/gate"), settings=AUTO | {"render.selector": "#done"})
    assert (pages["/"]["text"], pages["/gate"]["title"]) == ("Menu Five", "Inside")


def test_no_copy_is_replaced_for_want_of_its_data_or_a_browser(folder):
    troubles = {"busy": data("Sorry", status=503), "denied": data("No", status=403), "changed": data("It costs six")}
    site = {f"/{name}": shell(f"get('/{name}.txt').then(show)") for name in troubles}
    site["/changed"] = lambda request: shell(
        "get('/changed.txt').then(show); get('/never')",
        f"<script async src=http://{OTHER}:{request.port}/track.js></script>",
    )
    site |= {f"/{name}.txt": data("The price is five") for name in troubles}
    settings = AUTO | {"fetcher.retry.count": 0, "http.private.hosts.allowed": OTHER}
    with serve({HOME: site, OTHER: {"/track.js": data("", status=503)}}) as web:
        seeds = [web.url(f"/{name}") for name in troubles]
        folder.crawl(*seeds, settings=settings)
        site |= {f"/{name}.txt": response for name, response in troubles.items()}
        pages = folder.crawl(*seeds, add_days=40, settings=settings)
        assert not folder.result().outages
        without = folder.crawl(*seeds, add_days=400)
    for found in (pages, without):
        assert [found[f"/{name}"]["text"] for name in troubles] == ["The price is five"] * 2 + ["It costs six"]
    assert "HTTP 503" in pages["/busy"]["error"]
    assert "HTTP 403" in pages["/denied"]["error"]
    assert "rendering is off" in without["/changed"]["error"]


def test_an_app_logs_in_again_for_its_data_but_not_for_what_its_user_may_not_have(folder, tmp_path):
    members = Members()

    def site(request):
        if request.path in ("/", "/two"):
            return shell("get('/staff'); get('/0').then((text) => show(text + '<a href=/two>Two</a>'))")
        return members(request) if request.path != "/1" else page("One")

    members.turns_away, members.ends_after = "403", 1
    members.pages["/staff"] = page("Staff")
    (auth := tmp_path / "auth.toml").write_text(
        f'["{HOME}".login]\nurl = "/signin"\nfields = {{ user = "reader", pass = "{members.password}" }}'
    )
    with serve({HOME: site}) as web:
        pages = folder.crawl(web.url(), settings=AUTO | {"http.auth.file": str(auth)})
    assert [pages[path]["text"] for path in ("/", "/two")] == ["to /1 Two"] * 2
    assert members.tries == 2


def test_auto_learns_which_folders_gain_nothing(folder):
    words = "Many words that the server has sent. " * 20
    idle = Response(f"<p>{words}</p><div id=app></div><script>fetch('/ran' + location.pathname)</script>")
    site = {f"/idle/{n}": idle for n in range(6)} | {
        "/plain": Response(f"<p>{words}</p><script>fetch('/ran')</script>")
    }
    site["/"] = page("Home", *site)
    with serve({HOME: site}) as web:
        folder.crawl(web.url(), settings=AUTO)
    assert [path.rpartition("/")[0] for path in web.paths() if path.startswith("/ran")] == ["/ran/idle"] * 3
    assert not any(row["rendered"] for row in folder.table("webpage"))


def test_a_kill_leaves_no_browser_behind(tmp_path):
    with serve({HOME: {"/": shell("get('/begun'); setTimeout(() => { for (;;); }, 100)")}}) as web:
        command = [COMMAND, "crawl", web.url(), "--dir", tmp_path, "--render", "auto", *NO_DELAY]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as crawl:
            try:
                wait_until(lambda: "/begun" in web.paths())
                children = psutil.Process(crawl.pid).children(recursive=True)
                assert any("chrom" in child.name() for child in children)
            finally:
                crawl.kill()

    def is_alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    wait_until(lambda: not any(map(is_alive, children)), 30)


def test_one_app_beside_plain_sites_takes_one_browser_for_all_rounds(folder, tmp_path):
    (browser := tmp_path / "browser").write_text(f'#!/bin/sh\necho >> {tmp_path}/starts\nexec chromium "$@"\n')
    browser.chmod(0o755)
    # The app has the longest queue in one round and the shortest in the next.
    app = {"/": shell("show('<a href=/a>A</a> <a href=/b>B</a> <a href=/c>C</a>')"), "/d": shell("show('The end')")}
    app |= {path: shell(f"show('Page {path} <a href=/d>D</a>')") for path in ("/a", "/b", "/c")}
    plain = {"/": page("Home", "/1"), "/1": page("One", "/2", "/3"), "/2": page("Two"), "/3": page("Three")}
    with serve({HOME: app, OTHER: plain}) as web, closing(LocalEngine(2)) as folder.engine:
        pages = folder.crawl(web.url(), web.url(host=OTHER), settings=AUTO | {"render.browser": str(browser)})
    assert "The end" in pages["/d"]["text"]
    assert (tmp_path / "starts").read_text() == "\n"


@pytest.mark.parametrize("is_app", [False, True])
def test_playwright_is_loaded_only_for_a_page_that_needs_it(tmp_path, is_app):
    with serve({HOME: {"/": shell("show('Walrus')") if is_app else page("Plain")}}) as web:
        command = [COMMAND, "crawl", web.url("/"), "--dir", tmp_path / "crawl", "--render", "auto", *NO_DELAY]
        variables = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
        said = subprocess.run(command, env=variables, capture_output=True, text=True, check=True).stderr
    assert ("playwright.async_api" in said) == is_app
