"""The standard library's jar, which chooses and orders the cookies of a request."""

from __future__ import annotations

from collections.abc import Iterable
from http import cookiejar
from urllib.request import Request

from crawltune.fetch.auth.set_cookie import Cookie


class Jar:
    """For one host."""

    def __init__(self, host: str, cookies: Iterable[Cookie]) -> None:
        self._jar = cookiejar.CookieJar()
        own_name = host if "." in host else f"{host}.local"  # as the library spells it
        for each in cookies:
            self._jar.set_cookie(
                cookiejar.Cookie(
                    version=0,
                    name=each.name,
                    value=each.value,
                    port=None,
                    port_specified=False,
                    domain=f".{each.domain}" if each.domain else own_name,
                    domain_specified=bool(each.domain),
                    domain_initial_dot=False,
                    path=cookiejar.escape_path(each.path),  # type: ignore[attr-defined]
                    path_specified=True,
                    secure=each.secure,
                    expires=None if each.expires is None else int(each.expires),
                    discard=False,
                    comment=None,
                    comment_url=None,
                    rest={},
                )
            )

    def header(self, url: str) -> str:
        self._jar.add_cookie_header(request := Request(url))
        return request.get_header("Cookie", "")
