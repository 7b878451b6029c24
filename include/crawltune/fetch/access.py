"""Passwords, headers and logins for named hosts. Each task reads their file itself, so they travel with no job."""

from __future__ import annotations

import json
import re
import tomllib
from base64 import b64encode
from typing import Any, NamedTuple

import ada_url

from crawltune import textfile
from crawltune.errors import BadInputError, describe
from crawltune.settings.load import read_text
from crawltune.storage.files import open_files
from crawltune.urls.normalize import RejectedError, host_of, normalize, origin_of

Headers = dict[str, str]
_KEYS = ("username", "password", "headers", "login")


class FormLogin(NamedTuple):
    site: str
    url: str  # of the page that shows the form, perhaps relative to the site
    fields: dict[str, str]


def _text(path: str) -> str:
    if "://" not in path:
        return read_text(path, "http.auth.file")
    folder, _, name = path.rpartition("/")
    try:
        return textfile.decode(open_files(folder).read(name), path)
    except OSError as error:
        raise BadInputError(f"Cannot read the http.auth.file {describe(error)}.") from None


def _headers(table: Any, place: str) -> Headers:
    """No message holds a value."""
    if not isinstance(table, dict) or not table.keys() <= set(_KEYS):
        raise BadInputError(f'{place} may hold only {", ".join(_KEYS)}. Put a host in quotes: ["example.org"].')
    headers = table.get("headers", {})
    if not isinstance(headers, dict):
        raise BadInputError(f"{place}: headers must be a table of names and values.")
    for name, value in headers.items():
        if not (re.fullmatch(r"[\w-]+", name, re.ASCII) and isinstance(value, str) and re.fullmatch(r"[ -~]*", value)):
            raise BadInputError(f"{place}: the header {name[:40]!r} needs a plain name, and printable ASCII in quotes.")
    found = {name.title(): value.strip() for name, value in headers.items()}
    if "username" in table or "password" in table:
        pair = f"{table.get('username', '')}:{table.get('password', '')}"
        found["Authorization"] = f"Basic {b64encode(pair.encode()).decode()}"
    return found


def _site(name: str, place: str) -> str:
    """A host on any port, a host and port, or an origin."""
    try:
        url = normalize(name if "://" in name else f"http://{name}")
    except RejectedError:
        url = ""
    if not url or url != f"{origin_of(url)}/" or "*" in name:
        raise BadInputError(f"{place} must name one host, as example.org, example.org:8443 or https://example.org.")
    port = re.search(r":(\d+)/?$", name)
    return origin_of(url) if "://" in name else host_of(url) + (f":{port[1]}" if port else "")


def _host_in(site: str) -> str:
    return host_of(f"http://{site.rpartition('://')[2]}/")


def _login(table: Any, site: str, place: str) -> FormLogin:
    """No message holds a field's value."""
    if not (isinstance(table, dict) and table.keys() == {"url", "fields"} and isinstance(table["url"], str)):
        raise BadInputError(f'{place}: login takes url = "/signin" and fields = {{ name = "value" }}, and no more.')
    fields = table["fields"]
    if not (fields and isinstance(fields, dict) and all(isinstance(value, str) for value in fields.values())):
        raise BadInputError(f"{place}: the login's fields must be a table of names and values in quotes.")
    base = f"{site if '://' in site else f'http://{site}'}/"
    try:
        form = normalize(ada_url.join_url(base, table["url"]))
    except ValueError:
        form = ""
    if not form or (origin_of(form) != site if "://" in site else host_of(form) != host_of(base)):
        raise BadInputError(f"{place}: the login's url must be a page of that site, since its password goes there.")
    return FormLogin(site, table["url"], fields)


class Access:
    def __init__(self, path: str) -> None:
        try:
            tables = tomllib.loads(_text(path)) if path else {}
        except tomllib.TOMLDecodeError as error:
            where = re.search(r"\(at .*\)", str(error))
            raise BadInputError(f"The http.auth.file {path} is not valid TOML {where[0] if where else ''}.") from None
        places = {name: f"[{name.rpartition('@')[2]}] in {path}" for name in tables}
        self._sites = {_site(name, places[name]): _headers(table, places[name]) for name, table in tables.items()}
        self._hosts = {_host_in(site): site for site in self._sites}
        self.logins: dict[str, FormLogin] = {}  # by host
        for name, table in tables.items():
            if "login" in table:
                site = _site(name, places[name])
                if (host := _host_in(site)) in self.logins:
                    raise BadInputError(f"{places[name]}: a host has one set of cookies, and so can have one login.")
                self.logins[host] = _login(table["login"], site, places[name])

    def headers(self, url: str) -> Headers:
        return next((self._sites[name] for name in site_names(url) if name in self._sites), {}) if self._sites else {}

    def secret_of(self, host: str) -> str | None:
        """All the credentials that the file has for a host, as one text. None if it does not name the host."""
        if host not in self._hosts:
            return None
        login = self.logins.get(host)
        return json.dumps([host, self._sites[self._hosts[host]], login and login.fields], sort_keys=True)

    def names(self, url: str) -> bool:
        return any(name in self._sites for name in site_names(url))


def site_names(url: str) -> tuple[str, str, str]:
    """The ways in which the file may name its site, the most exact first."""
    origin = origin_of(url)
    host = host_of(url)
    port = origin.rpartition(host)[2] or (":443" if url.startswith("https") else ":80")
    return origin, host + port, host
