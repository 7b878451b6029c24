"""What would exhaust a crawler costs only its own page, within a cap on each process's memory."""

import gzip
import resource
import socket
import threading
from contextlib import contextmanager, suppress

import pytest

from dev.web import Response, page, serve
from tests.crawling import NO_DELAY, json_lines, launch, short

HOME = "127.0.0.1"


def capped(kind, most):
    return lambda: resource.setrlimit(kind, (most, most))


@contextmanager
def endless_server():
    def talk():
        with suppress(OSError):
            while connection := listener.accept()[0]:
                with connection, suppress(OSError):
                    is_robots = b"robots" in connection.recv(9999)
                    connection.sendall(
                        b"HTTP/1.0 %d OK\r\nContent-Type: text/html\r\n\r\n" % (404 if is_robots else 200)
                    )
                    while not is_robots:
                        connection.sendall(b"<p>more" * 9999)

    with socket.create_server(("127.20.0.2", 0)) as listener:
        threading.Thread(target=talk, daemon=True).start()
        yield f"http://127.20.0.2:{listener.getsockname()[1]}/"
        listener.shutdown(socket.SHUT_RDWR)


@pytest.mark.slow
def test_bombs_endless_bodies_deep_nesting_many_links_and_slow_rules(tmp_path):
    site = {
        "/bomb": Response(gzip.compress(b"a " * 5_000_000) * 300, headers={"Content-Encoding": "gzip"}),
        "/nested": Response("<div>" * 100_000 + "deep"),
        "/links": Response("".join(f"<a href={n}>" for n in range(1_000_000))),
        "/slow": page("Slow", *(f"/{'a' * 60}!{n}" for n in range(500))),
        "/good": page("Good", "/next"),
    }
    (rules := tmp_path / "rules.txt").write_text("-/(a|aa)+$\n+.")
    with serve({HOME: site}) as web, endless_server() as endless:
        (seeds := tmp_path / "seeds.txt").write_text("\n".join([*map(web.url, site), endless]))
        options = ("--dir", tmp_path / "c", "--depth", 1, *NO_DELAY, "-D", f"urlfilter.regex.file={rules}")
        launch("crawl", seeds, *options, preexec_fn=capped(resource.RLIMIT_DATA, 1 << 30))
    pages = {short(each["url"]): each for each in json_lines("export", "--dir", tmp_path / "c")}
    assert (pages["/good"]["title"], pages["/nested"]["text"], pages["/next"]["status"]) == (
        "Good",
        "deep",
        "unfetched",
    )
    assert pages["/bomb"]["truncated"] is pages[endless]["truncated"] is True
    assert "pattern takes too long" in pages["/slow"]["error"]
    assert len(pages) == 7 + 10_000


@pytest.mark.slow
def test_20000_hosts_within_1024_open_files(tmp_path):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))  # for the server
    sites = {f"127.60.{n // 250}.{n % 250 + 1}": {"/": Response(str(n), wait=0.05)} for n in range(20_000)}
    try:
        with serve(sites) as web:
            (seeds := tmp_path / "seeds.txt").write_text("\n".join(web.url("/", host) for host in sites))
            launch(
                "crawl", seeds, "--dir", tmp_path / "c", "--depth", 1, preexec_fn=capped(resource.RLIMIT_NOFILE, 1024)
            )
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    assert json_lines("status", "--dir", tmp_path / "c", "--json")[0]["statuses"]["fetched"] == 20_000
