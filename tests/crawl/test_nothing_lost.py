"""Kills, interruptions, and folders that are full, read-only or damaged."""

import ctypes
import os
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from benchmarks.soak import soak
from crawltune.deliver.export.pages import records
from crawltune.maintenance.verify import verify
from dev.web import Response, page, serve
from tests.crawling import COMMAND, NO_DELAY, comparable, heed_interrupts, json_lines, launch, run, wait_until

HOME = "127.0.0.1"
_PR_CAPBSET_DROP, _CAP_DAC_OVERRIDE = 24, 1


def site():
    return {"/": page("Home", "/a", "/b"), "/a": page("A", text=os.urandom(200_000).hex()), "/b": page("B")}


def titles(folder):
    return sorted(each["title"] for each in folder.pages().values() if each["title"])


def spoil(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 3 : len(data) // 3 + 40] = b"\xaa" * 40
    path.write_bytes(data)


@pytest.mark.slow
def test_a_few_kills():
    assert soak(5, seed=7).startswith("5 kills")


@pytest.mark.slow
def test_ctrl_c_stops_a_fetch_that_hangs_and_says_how_to_carry_on(tmp_path):
    with serve({HOME: {"/": Response(fault="hang")}}) as web:
        command = [COMMAND, "crawl", web.url(), "--dir", tmp_path, *NO_DELAY, "-D", "http.timeout=900000"]
        listening = {"preexec_fn": heed_interrupts, "process_group": 0}
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **listening) as crawl:
            wait_until(web.paths)
            os.killpg(crawl.pid, signal.SIGINT)
            assert "Repeat the command" in crawl.communicate(timeout=60)[1]
    assert crawl.returncode == 130


@pytest.mark.slow
def test_a_write_that_finds_no_room_leaves_the_last_commit(folder):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    with serve({HOME: site()}) as web:
        failed = launch("crawl", web.url(), "--dir", folder.location, *NO_DELAY, expect=1, preexec_fn=limit).stderr
        assert ("make room" in failed, "Traceback" in failed, titles(folder)) == (True, False, ["Home"])
        run("crawl", web.url(), "--dir", folder.location, *NO_DELAY)
    assert titles(folder) == ["A", "B", "Home"]


@pytest.mark.slow
def test_a_read_only_folder_can_be_read(folder):
    def without_roots_rights():
        ctypes.CDLL(None).prctl(_PR_CAPBSET_DROP, _CAP_DAC_OVERRIDE, 0, 0, 0)

    with serve({HOME: site()}) as web:
        folder.crawl(web.url())
    where, options = ("--dir", folder.location), {"preexec_fn": without_roots_rights}
    subprocess.run(["chmod", "-R", "a-w", folder.location], check=True)
    try:
        assert "Cannot write to" in launch("crawl", web.url(), *where, expect=1, **options).stderr
        assert len(launch("export", *where, **options).stdout.splitlines()) == 3
        assert "intact" in launch("verify", *where, **options).stdout
    finally:
        subprocess.run(["chmod", "-R", "u+w", folder.location], check=True)


@pytest.mark.slow
def test_verify_names_each_file_that_is_damaged_cut_or_missing(folder):
    with serve({HOME: site()}) as web:
        folder.crawl(web.url())
    intact = verify(folder.snapshot)
    assert len(intact) > 10
    assert not any(intact.values())
    for name in intact:
        original = (path := Path(folder.location, name)).read_bytes()
        for harm in (spoil, lambda path: path.write_bytes(path.read_bytes()[:-9]), Path.unlink):
            harm(path)
            assert [each for each, fault in verify(folder.snapshot).items() if fault] == [name]
            path.write_bytes(original)
    Path(folder.location, name := folder.manifest.tables.webpage[0].path).write_bytes(b"PAR1")
    assert run("verify", "--dir", folder.location, expect=1).stdout.startswith(f"{name}: ")
    assert name in run("export", "--dir", folder.location, expect=1).stderr


def test_a_response_that_was_damaged_before_its_parse_is_fetched_again(folder):
    with serve({HOME: site()}) as web:
        folder.crawl(web.url(), rounds=1)
        for command in ("generate", "fetch"):
            run(command, "--dir", folder.location, *NO_DELAY)
        spoil(Path(folder.location, folder.manifest.open_segment.fetched[0].path))
        folder.crawl(web.url())
    assert (titles(folder), web.paths().count("/a")) == (["A", "B", "Home"], 2)


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(b"no database" * 999)])
def test_a_lost_metadata_store_costs_a_warning(folder, harm):
    with serve({HOME: site()}) as web:
        folder.crawl(web.url())
        harm(Path(folder.location, "metadata.db"))
        folder.crawl(web.url(), add_days=45, tune="continuous")
    assert titles(folder) == ["A", "B", "Home"]
    assert any(line.startswith("Warning") and "metadata store" in line for line in folder.said)


def test_a_folder_of_format_1_opens_whole_and_can_be_crawled_on(folder):
    shutil.copytree(Path(__file__).parents[1] / "fixtures/format-1", folder.location)
    old = {each["url"]: each for each in records(folder.snapshot)}
    assert sum(bool(each["text"]) for each in old.values()) == 24
    assert not any(verify(folder.snapshot).values())
    assert {"Fetch", "UpdateDB", "Index"} <= {each["job"] for each in folder.history()[0]}
    assert json_lines("search", "acorns", "--dir", folder.location, "--json")[0]["title"] == "Oak"
    # Its own server is long gone, so the filter keeps the crawl to the new one.
    with serve({"127.20.0.2": {"/": page("New")}}) as web:
        (rules := Path(folder.location).with_name("rules.txt")).write_text(r"+//127\.20\.0\.2:")
        folder.crawl(web.url(), settings={"urlfilter.regex.file": str(rules)}, tune="continuous")
    assert [each["title"] for each in records(folder.snapshot) if each["signature"]] == ["New"]
    run("inject", web.url(), "--dir", folder.location, "--unset", "urlfilter.regex.file")
    new = {each["url"]: each for each in records(folder.snapshot)}
    assert (new.pop(web.url())["title"], comparable(new.values())) == ("New", comparable(old.values()))
