"""What a test site receives and what it answers."""

from collections.abc import Callable
from dataclasses import dataclass
from html import escape

FAULTS = ("", "drop", "hang", "cut", "drip")


@dataclass(frozen=True, slots=True)
class Request:
    """Header names are in lower case. `count` is 1 for the first request of this host and path."""

    host: str
    port: int
    path: str
    headers: dict[str, str]
    count: int
    method: str = "GET"
    body: bytes = b""


class Response:
    """An answer, sent after `wait` seconds.

    The body is HTML in UTF-8 unless `headers` name a Content-Type, and is sent in chunks if they hold
    `Transfer-Encoding: chunked`. Each line of a header's value is sent as a header. `fault` spoils the answer:

    - "drop": close the connection without answering
    - "hang": never answer
    - "cut": close halfway through the body
    - "drip": send the headers, then one byte every 0.1 s
    """

    def __init__(
        self,
        body: bytes | str = b"",
        status: int = 200,
        headers: dict[str, str] | None = None,
        wait: float = 0.0,
        fault: str = "",
    ) -> None:
        if fault not in FAULTS:
            raise ValueError(f"unknown fault {fault!r}; choose from {FAULTS}")
        self.body = body.encode() if isinstance(body, str) else body
        self.status = status
        self.headers = dict(headers or {})
        self.wait = wait
        self.fault = fault
        if not self.header("content-type"):
            self.headers.setdefault("Content-Type", "text/html; charset=utf-8")

    def header(self, name: str) -> str:
        """The value of the header whose lower-case name is `name`, or an empty string."""
        return next((value for key, value in self.headers.items() if key.lower() == name), "")


Handler = Callable[[Request], Response]
Site = dict[str, Response | Handler] | Handler


def page(title: str, *hrefs: str, text: str = "") -> Response:
    """An HTML page with a link to each of `hrefs`, whose anchor text is "to " and the href."""
    links = "".join(f'<li><a href="{escape(href)}">to {escape(href)}</a></li>' for href in hrefs)
    return Response(
        f"<!doctype html><html><head><title>{escape(title)}</title></head>"
        f"<body><p>{escape(text)}</p><ul>{links}</ul></body></html>"
    )


def redirect(location: str, status: int = 302) -> Response:
    return Response(status=status, headers={"Location": location})
