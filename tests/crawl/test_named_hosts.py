"""Real look-ups through the system's resolver, and real TLS."""

import os
import subprocess

import pytest

from dev.web import page, redirect, serve
from dev.web.names import serve_names
from tests.certificates import self_signed
from tests.crawling import COMMAND, NO_DELAY

pytestmark = pytest.mark.services


def crawl(names, folder, tmp_path, seeds, *options):
    (tmp_path / "seeds.txt").write_text("\n".join(seeds))
    command = [*names.prefix, COMMAND, "crawl", tmp_path / "seeds.txt", "--dir", folder.location, *NO_DELAY, *options]
    trust = {"SSL_CERT_FILE": str(tmp_path / "server.pem")} if seeds[0].startswith("https") else {}
    done = subprocess.run(command, env=os.environ | trust, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return folder.pages()


@pytest.mark.parametrize("protocol", ["builtin", "requests"])
def test_dead_names_cost_no_other_host(folder, tmp_path, protocol):
    live = {f"site{n}.test": f"127.20.1.{n + 1}" for n in range(150)}
    silent = dict.fromkeys(f"silent{n}.test" for n in range(140))
    tls = self_signed(tmp_path, *list(live)[1:])
    sites = {address: {"/": page("Home")} for address in live.values()}
    with serve(sites, tls) as web, serve_names(live | silent, wait=0.2) as names:
        seeds = [web.url("/", name) for name in (*silent, "unknown.test", *live)]
        pages = crawl(names, folder, tmp_path, seeds, "--depth", "1", "-D", f"http.protocol={protocol}")
    failed = {url.split("/")[2].partition(":")[0]: each["error"] for url, each in pages.items() if not each["title"]}
    assert failed.keys() == {*silent, "unknown.test", "site0.test"}
    assert "no name server answers" in failed["silent0.test"]
    assert "does not resolve" in failed["unknown.test"]
    assert "bad certificate" in failed["site0.test"]
    assert {names.asked[name] for name in live} == {1}


@pytest.mark.parametrize("way", ["links", "redirects", "a stray link"])
def test_a_site_with_two_names_is_crawled_once(folder, tmp_path, way):
    def site(request):
        www = f"http://www.shop.test:{request.port}"
        if way == "redirects" and request.path != "/" and not request.headers["host"].startswith("www."):
            return redirect(www + request.path, 301)
        start = www if way == "links" else ""
        return page(request.path, f"{start}/a", f"{start}/b", f"{www if way != 'redirects' else ''}/c")

    with (
        serve({"127.20.1.1": site}) as web,
        serve_names(dict.fromkeys(("shop.test", "www.shop.test"), "127.20.1.1")) as names,
    ):
        pages = crawl(names, folder, tmp_path, [web.url("/", "shop.test")])
    assert sorted(each["title"] for each in pages.values() if each["title"]) == ["/", "/a", "/b", "/c"]
