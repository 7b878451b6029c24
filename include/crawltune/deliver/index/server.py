"""What the writers for index servers share: batches, retries, and errors that name the cause."""

from __future__ import annotations

import hashlib
import json
import time
from collections.abc import Callable, Iterator
from http import HTTPStatus
from typing import Any

import requests

from crawltune.config import Settings
from crawltune.errors import CrawlError
from crawltune.model.document import StoredPage
from crawltune.model.values import Json
from crawltune.support.certificates import direct_session

BATCH_BYTES = 4 << 20
_NAMES_BYTES = 300  # a document's line of instructions
TIMEOUT = (10, 120)  # seconds to connect, and to answer
FIRST_WAIT = 0.5
PASSING = (429, 502, 503, 504)
_AGAIN = "Run `crawltune index` again when that is mended, and it will catch up."

Entries = dict[str, Json | None]  # by URL. None deletes it


def document_id(url: str) -> str:
    """The URL, unless it is longer than OpenSearch allows an id to be."""
    return url if len(url) <= 512 else f"sha256:{hashlib.sha256(url.encode()).hexdigest()}"


def plain_fields(page: StoredPage) -> Json:
    """As JSON wants them, without the empty ones."""
    content = page.content
    fields = {
        name: getattr(page, name) for name in ("url", "host", "content_type", "metadata", "anchors", "digest", "boost")
    }
    fields |= {"title": content.title, "text": content.main_text, "language": content.language}
    fields |= {"fields": content.fields, "fetch_time": page.fetch_time.strftime("%Y-%m-%dT%H:%M:%SZ")}
    return {name: value for name, value in fields.items() if value or value == 0}


class RefusedError(Exception):
    """The server, or a proxy before it, will not take a request for its size or for something in it."""


def _shown(reason: object) -> str:
    return ascii(str(reason)[:300])


def to_json(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode(errors="replace")


class Server:
    def __init__(self, settings: Settings, headers: dict[str, str]) -> None:
        self.url = settings.index.url.rstrip("/")
        self._retries = settings.index.retries
        self._most_bytes = BATCH_BYTES
        self._session = direct_session()
        self._session.proxies = dict.fromkeys(("http", "https"), settings.index.proxy) if settings.index.proxy else {}
        self._session.headers.update(headers)
        self._refused: dict[str, str] = {}
        self.set_aside: dict[str, str] = {}  # pages that it took, with some of their values as plain text

    def failure(self, reason: str) -> CrawlError:
        return CrawlError(f"The index server {self.url} {reason}. {_AGAIN}")

    def attempts(self) -> Iterator[None]:
        """Yields once for each attempt, after its wait."""
        for number in range(self._retries + 1):
            time.sleep(FIRST_WAIT * 2 ** (number - 1) if number else 0)
            yield

    def call(self, method: str, path: str, body: Any = None, *, allow: tuple[int, ...] = ()) -> tuple[int, Any]:
        """The status and the JSON of an answer that is a success, or has a status in `allow`."""
        kind = "application/x-ndjson" if isinstance(body, bytes) else "application/json"
        data = body if body is None or isinstance(body, bytes) else to_json(body)
        options: dict[str, Any] = {"data": data, "headers": {"Content-Type": kind}, "allow_redirects": False}
        for _ in self.attempts():
            try:
                answer = self._session.request(method, self.url + path, timeout=TIMEOUT, **options)
            except requests.exceptions.SSLError:
                raise self.failure("failed the TLS check; REQUESTS_CA_BUNDLE can name its certificate") from None
            except requests.RequestException as error:
                reason = "does not answer in time" if isinstance(error, requests.Timeout) else "cannot be reached"
                continue
            if answer.status_code == HTTPStatus.REQUEST_ENTITY_TOO_LARGE and method == "POST" and data:
                self._most_bytes = min(self._most_bytes, len(data) // 2)
                raise RefusedError("HTTP 413: it is larger than the server takes")
            reason = f"answers HTTP {answer.status_code}: {' '.join(answer.text[:300].split())!a}"
            if answer.status_code in (200, 201, *allow):
                try:
                    return answer.status_code, answer.json()
                except ValueError:
                    break
            if answer.status_code not in PASSING:
                break
        raise self.failure(reason)

    def post(self, path: str, body: Any) -> Any:
        """For requests that hold documents."""
        status, answer = self.call("POST", path, body, allow=(400,))
        if status == HTTPStatus.BAD_REQUEST:
            error = answer.get("error", answer)
            raise RefusedError(error.get("msg") or error.get("reason") if isinstance(error, dict) else error)
        return answer

    def _batches(self, entries: Entries) -> Iterator[list[str]]:
        batch: list[str] = []
        size = 0
        for url, entry in entries.items():
            own = len(to_json(entry or url)) + _NAMES_BYTES
            if batch and size + own > self._most_bytes:
                yield batch
                batch = []
                size = 0
            batch.append(url)
            size += own
        if batch:
            yield batch

    def send_all(self, entries: Entries, send: Callable[[Entries], None]) -> dict[str, str]:
        """Returns the reasons for refusals. Halving a batch that is refused as a whole finds the documents at fault."""
        self._refused = {}
        for whole in self._batches(entries):
            waiting = [whole]
            while waiting:
                batch = waiting.pop()
                try:
                    send({url: entries[url] for url in batch})
                except RefusedError as reason:
                    if len(batch) > 1:
                        waiting += [batch[len(batch) // 2 :], batch[: len(batch) // 2]]
                    elif entries[batch[0]]:
                        self.refuse(batch[0], reason)
                    else:
                        raise self.failure(f"refuses to delete {batch[0]}: {_shown(reason)}") from None
        return self._refused

    def refuse(self, url: str, reason: object) -> None:
        self._refused[url] = _shown(reason)

    def note_set_aside(self, url: str, reason: object) -> None:
        self.set_aside[url] = _shown(reason)
