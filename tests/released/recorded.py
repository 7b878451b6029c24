"""Folders that a released program wrote, each beside what that program exported from it.

To record a release: python -m tests.released.recorded ITS_INCLUDE_FOLDER tests/fixtures/RELEASE.tar.xz
"""

import os
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
import threading
import time
from pathlib import Path

from dev.web import Response, page, serve
from tests.released.killed_site import ORIGIN, through

RELEASES = ("67d5739", "ca406bd")
STATES = ("finished", "killed", "fetched", "parsed")
SEED = f"{ORIGIN}/"
SPELLINGS = {"/b?z=1&y=2": "/b?y=2&z=1", "/c?utm_source=x": "/c"}  # as they were stored, and as they are now
_LINKS = {"/": ("/a", *SPELLINGS, "/missing", "/slow"), "/b": ("/deep", "/c?utm_source=x")}
_OLD_RULES = ("-D", "urlnormalizer.query.sort=false", "-D", "urlnormalizer.tracking.remove=false")


def answer(request):
    path = request.path.removeprefix(ORIGIN).partition("?")[0]
    if path in ("/robots.txt", "/missing"):
        return Response(status=404)
    return page(f"Page {path}", *_LINKS.get(path, ()), text=f"Walrus of {path}")


def unpack(release, state, to):
    """Returns the crawl's folder. `export.jsonl` and `links.jsonl` lie beside it."""
    with tarfile.open(Path(__file__).parents[1] / f"fixtures/{release}.tar.xz") as archive:
        archive.extractall(to, [each for each in archive if each.name.startswith(f"{state}/")], filter="data")
    return to / state / "crawl"


def _record(source, to):
    is_waiting, goes_on = threading.Event(), threading.Event()

    def stalling(request):
        if request.path.endswith("/slow"):
            is_waiting.set()
            goes_on.wait()
        return answer(request)

    def start(state, *words, **options):
        command = [sys.executable, "-c", "from crawltune.cli.main import main; main()", *words]
        environment = os.environ | {"PYTHONPATH": source}
        return subprocess.Popen([*command, "--dir", to / state / "crawl"], env=environment, cwd=to, **options)

    def run(state, *words, **options):
        assert start(state, *words, **options).wait() == 0

    has_rules = (Path(source) / "crawltune/urls/queries.py").exists()
    with serve({"127.0.0.1": stalling}) as web:
        given = (*through(web), "-D", "storage.buckets=2", *(_OLD_RULES if has_rules else ()))
        crawling = start("killed", "crawl", SEED, *given, process_group=0)
        assert is_waiting.wait(120)
        time.sleep(1.5)  # for the journal to reach the disk
        os.killpg(crawling.pid, signal.SIGKILL)
        crawling.wait()
        goes_on.set()
        steps = {"fetched": ("fetch", "-all"), "parsed": ("parse", "-all"), "finished": ("crawl", SEED, "--index")}
        for before, (state, words) in zip(("killed", *steps), steps.items(), strict=False):
            shutil.copytree(to / before, to / state)
            run(state, *words, *given)
        if has_rules:  # so that it notes today's spellings beside the stored ones
            run("finished", "crawl", SEED, *through(web), *(each.replace("false", "true") for each in _OLD_RULES))
    for state in STATES:
        for name in ("export", "links"):
            with (to / state / f"{name}.jsonl").open("w") as output:
                run(state, name, stdout=output)


def _without_owner(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        _record(sys.argv[1], Path(scratch))
        with tarfile.open(sys.argv[2], "w:xz") as packed:
            for state in STATES:
                packed.add(Path(scratch, state), state, filter=_without_owner)
