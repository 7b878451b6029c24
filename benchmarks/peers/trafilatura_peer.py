"""Writes trafilatura's text for each HTML file of a folder, beside it."""

import sys
from pathlib import Path

import trafilatura

for path in Path(sys.argv[1]).glob("*.html"):
    path.with_suffix(".txt").write_text(trafilatura.extract(path.read_text(), include_comments=False) or "")
