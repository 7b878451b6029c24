"""Real pages: the Python, PostgreSQL and SQLite manuals that Debian's packages install."""

import mimetypes
from functools import cache, partial
from pathlib import Path
from urllib.parse import unquote

from dev.web.messages import Request, Response, Site

FOLDERS = {"python3.11-doc": "python3.11/html", "postgresql-doc-15": "postgresql-doc-15/html", "sqlite3-doc": "sqlite3"}


@cache
def _read(root: Path, name: str) -> Response:
    file = root / (name + "index.html" * name.endswith("/")).lstrip("/")
    # SQLite ships the robots.txt of its public site, which would hide pages.
    if ".." in file.parts or name == "/robots.txt" or not file.is_file():
        return Response("Not found", 404)
    return Response(file.read_bytes(), headers={"Content-Type": mimetypes.guess_type(file)[0] or "text/plain"})


def _answer(root: Path, request: Request) -> Response:
    return _read(root, unquote(request.path.partition("?")[0]))


def manual_sites() -> dict[str, Site]:
    """They link to the internet, so a crawler must stay on these hosts."""
    roots = [Path("/usr/share/doc", folder) for folder in FOLDERS.values()]
    if not all((root / "index.html").exists() for root in roots):
        raise FileNotFoundError(f"The manuals are missing: apt-get install {' '.join(FOLDERS)}")
    for root in roots:  # now, so that no crawler's time includes it
        for file in root.rglob("*.html"):
            _read(root, f"/{file.relative_to(root)}")
    return {f"127.50.0.{number}": partial(_answer, root) for number, root in enumerate(roots, 1)}
