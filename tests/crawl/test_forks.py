"""The command line's first workers, which are forks of it. Tests that run in this process never get those."""

import os
import signal
import subprocess
from functools import partial

import psutil
import pytest

from dev.web import Response, page, serve
from tests.crawling import COMMAND, NO_DELAY, heed_interrupts, launch, run, wait_until
from tests.engines.driver import alive

pytestmark = pytest.mark.slow

HOME = "127.0.0.1"
SITE = {
    "/": page("Home", "/a", "/held"),
    "/a": page("A"),
    "/held": lambda request: Response(fault="hang") if request.count == 1 else page("Held"),
}


@pytest.mark.parametrize(("stop", "status"), [("workers", 0), ("Ctrl-C", 130), ("SIGTERM", 130), ("SIGKILL", -9)])
def test_a_stop_leaves_no_process_and_loses_no_page(folder, stop, status):
    with serve({HOME: SITE}) as web:
        command = ["crawl", web.url(), "--dir", folder.location, *NO_DELAY, "-D", "http.timeout=900000"]
        listening = {"preexec_fn": heed_interrupts, "process_group": 0}
        with subprocess.Popen([COMMAND, *command], stderr=subprocess.PIPE, text=True, **listening) as crawl:
            wait_until(lambda: "/held" in web.paths())
            workers = (parent := psutil.Process(crawl.pid)).children()
            are_forks = {each.cmdline() == parent.cmdline() for each in workers}
            if stop == "workers":
                for each in workers:
                    each.kill()
            elif stop == "Ctrl-C":
                os.killpg(crawl.pid, signal.SIGINT)
            else:
                crawl.send_signal(signal.Signals[stop])
            said = crawl.communicate(timeout=120)[1]
        assert (are_forks, crawl.returncode, "Traceback" in said) == ({True}, status, False), said
        wait_until(lambda: not any(alive(each.pid) for each in workers))
        if status:
            run(*command)
    assert sorted(each["title"] for each in folder.pages().values()) == ["A", "Held", "Home"]


def test_a_crawl_works_when_its_starter_ignores_the_end_of_children(folder):
    with serve({HOME: {"/": page("Home")}}) as web:
        deaf = partial(signal.signal, signal.SIGCHLD, signal.SIG_IGN)
        launch("crawl", web.url(), "--dir", folder.location, *NO_DELAY, preexec_fn=deaf)
    assert folder.pages()["/"]["title"] == "Home"
