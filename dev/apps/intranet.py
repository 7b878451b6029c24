"""A Django site behind its login, in a process of its own."""

import json
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dev.apps.content import children, phrase_of, prose
from dev.apps.installs import environment, free_port, listening
from dev.web import Hit

LOGIN, LOGOUT = "/accounts/login/", "/accounts/logout/"


@dataclass
class Intranet:
    url: str
    pages: dict[str, str]  # from each URL to a phrase that no other page holds
    username: str
    password: str
    folder: Path

    def auth_file(self, password: str | None = None) -> str:
        """The text of an `http.auth.file` for this site."""
        fields = f'{{ username = "{self.username}", password = "{password or self.password}" }}'
        return f'["{self.url.rstrip("/")}".login]\nurl = "{LOGIN}"\nfields = {fields}\n'

    def expire_after(self, pages: int) -> None:
        """End all sessions, once, when that many more pages have been served. With 0, before the next request."""
        (self.folder / "expiry.new").write_text(str(pages))
        (self.folder / "expiry.new").replace(self.folder / "expiry")

    @property
    def log(self) -> list[Hit]:
        return [Hit(**record["hit"]) for record in self._records()]

    @property
    def login_tries(self) -> int:
        """Submissions of the form, whether right or wrong."""
        return sum(record["method"] == "POST" and record["hit"]["path"].startswith(LOGIN) for record in self._records())

    @property
    def logouts(self) -> int:
        return sum(hit.path.startswith(LOGOUT) for hit in self.log)

    @property
    def session_ids(self) -> list[str]:
        """The cookie's value from each login that succeeded."""
        return [record["session"] for record in self._records() if record["session"]]

    def _records(self) -> list[dict[str, Any]]:
        *lines, _unfinished = (self.folder / "requests.jsonl").read_text().split("\n")
        return [json.loads(line) for line in lines]


def _path(number: int) -> str:
    return f"/notes/{number}/" if number else "/"


@contextmanager
def django_site(host: str = "127.0.0.1", pages: int = 12) -> Iterator[Intranet]:
    """Without a session, every page redirects to the form. Every page links to the log-out."""
    notes = {
        _path(number): {
            "number": number,
            "phrase": phrase_of(host, number),
            "text": prose(host, number),
            "links": [_path(each) for each in children(number, pages)],
        }
        for number in range(pages)
    }
    command = [environment("django") / "python", Path(__file__).with_name("intranet_server.py")]
    port, user = free_port(host), {"username": "reader", "password": secrets.token_hex(12)}
    base = f"http://{host}:{port}"
    with tempfile.TemporaryDirectory(prefix="crawltune-django-") as name:
        folder = Path(name)
        (folder / "site.json").write_text(json.dumps({"host": host, "port": port, "user": user, "notes": notes}))
        (folder / "requests.jsonl").touch()
        with listening(command, folder, host, port):
            phrases = {base + _path(number): phrase_of(host, number) for number in range(pages)}
            yield Intranet(f"{base}/", phrases, user["username"], user["password"], folder)
