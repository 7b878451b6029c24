"""How well and how cheaply `main_text` matches labelled pages, beside trafilatura. Each page has a host of its own.

On pages that the model has learned from, its F1 is too high. `dev.extraction.train` gives that of unseen ones.
"""

import argparse
import re
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from statistics import mean

from benchmarks.measure import median_with_range, time_command
from benchmarks.speed import PEERS
from benchmarks.stored_pages import export, read_labelled, store
from dev.extraction.examples import is_held_out


def f1(found: str, label: str) -> float:
    """Over bags of words."""
    one, other = (Counter(re.findall(r"\w+", text.lower())) for text in (found, label))
    return 2 * (one & other).total() / (one.total() + other.total())


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.main_text", description=__doc__)
    parser.add_argument("pages", type=Path, help="JSON Lines in xz, with `html` and `main_text`")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--peer-python", type=Path, default=".venv-peers/bin/python")
    parser.add_argument("--held-out", action="store_true", help="only the pages that training holds out")
    options = parser.parse_args()
    rows = [row for row in read_labelled(options.pages) if not options.held_out or is_held_out(row)]
    with tempfile.TemporaryDirectory(prefix="crawltune-main-text-") as scratch:
        urls = store([row["html"] for row in rows], folder := Path(scratch, "crawl"), hosts=len(rows))
        for number, row in enumerate(rows):
            Path(scratch, f"{number}.html").write_text(row["html"], errors="replace")
        ours, theirs = [], []
        for _ in range(options.runs):
            found, timing = export(folder, "main_text")
            ours.append(timing.cpu_seconds)
            theirs.append(time_command([options.peer_python, PEERS / "trafilatura_peer.py", scratch]).cpu_seconds)
        whole = export(folder, "text")[0]
        texts = {
            "text": [whole[url] for url in urls],
            "main_text": [found[url] for url in urls],
            "trafilatura": [Path(scratch, f"{number}.txt").read_text() for number in range(len(rows))],
        }
    for name, each in texts.items():
        scores = defaultdict(list)
        for text, row in zip(each, rows, strict=True):
            scores[row.get("source", "all")].append(f1(text or "", row["main_text"]))
        print(f"{name:<12} F1", "; ".join(f"{source} {mean(some):.3f}" for source, some in scores.items()))
    for name, seconds in (("main_text", ours), ("trafilatura", theirs)):
        print(f"{name:<12} CPU ms a page: {median_with_range((1000 * each / len(rows) for each in seconds), 1)}")
    print(f"Share of trafilatura's CPU time: {median_with_range(a / b for a, b in zip(ours, theirs, strict=True))}")


if __name__ == "__main__":
    main()
