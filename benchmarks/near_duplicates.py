"""Precision, recall and time of `near_duplicate_of`, on real pages and seeded edits of them, at two sizes."""

import argparse
import random
import re
import tempfile
from itertools import combinations
from pathlib import Path

from benchmarks.measure import median_with_range
from benchmarks.stored_pages import export, read_labelled, store
from dev.web.manuals import FOLDERS

_PARAGRAPH = re.compile(r"<p[ >].*?</p>", re.DOTALL)
_WORD = re.compile(r"(?<= )[a-z]{3,}(?= )(?![^<]*>)")
LEAST_PARAGRAPHS = 8


def reworded(html: str, share: float, rng: random.Random) -> str:
    def paragraph(found: re.Match[str]) -> str:
        return _WORD.sub(lambda word: f"w{rng.getrandbits(24)}" if rng.random() < share else word[0], found[0])

    return _PARAGRAPH.sub(paragraph, html)


def edited(html: str, rng: random.Random) -> str:
    """With a few words changed, a paragraph lost, or a note and another frame."""
    match rng.randrange(3):
        case 0:
            return reworded(html, rng.uniform(0.01, 0.06), rng)
        case 1:
            return html.replace(rng.choice(_PARAGRAPH.findall(html)), "", 1)
    noted = html.replace("</p>", f"</p><p>This copy was mirrored under number {rng.getrandbits(24)}.</p>", 1)
    return noted.replace("</body>", "<footer>Mirrored with the kind leave of its authors.</footer></body>")


def measure(originals: list[str], runs: int) -> list[float]:
    """Half of them get an edited copy, which is a near-duplicate. A tenth get a rewritten one, which is not."""
    rng = random.Random(len(originals))
    pages = [*originals, *(edited(html, rng) for html in originals[::2])]
    pages += [reworded(html, 0.9, rng) for html in originals[1::10]]
    with tempfile.TemporaryDirectory(prefix="crawltune-near-") as scratch:
        urls = store(pages, folder := Path(scratch, "crawl"), hosts=len(pages) // 4)
        results = [export(folder, "near_duplicate_of") for _ in range(runs)]
    groups: dict[str, list[int]] = {}
    for number, url in enumerate(urls):
        groups.setdefault(results[0][0][url] or url, []).append(number)
    found = {pair for group in groups.values() for pair in combinations(group, 2)}
    true = {(number, len(originals) + number // 2) for number in range(0, len(originals), 2)}
    seconds = [timing.seconds for _, timing in results]
    hits = len(found & true)
    print(f"{len(pages)} pages: precision {hits / len(found):.3f}, recall {hits / len(true):.3f}", end=", ")
    print(f"{median_with_range(seconds, 1)} s")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.near_duplicates", description=__doc__)
    parser.add_argument("--pages", type=Path, help="JSON Lines in xz, with `html`, in place of the manuals")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    if options.pages:
        pages = [row["html"] for row in read_labelled(options.pages)]
    else:
        paths = (path for folder in FOLDERS.values() for path in sorted(Path("/usr/share/doc", folder).rglob("*.html")))
        pages = [path.read_text(errors="replace") for path in paths]
    pages = [html for html in pages if len(_PARAGRAPH.findall(html)) >= LEAST_PARAGRAPHS]
    random.Random(0).shuffle(pages)
    small, large = (measure(some, options.runs) for some in (pages[: len(pages) // 10], pages))
    print(
        f"Ten times the pages take {median_with_range(b / a for a, b in zip(small, large, strict=True))} times as long"
    )


if __name__ == "__main__":
    main()
