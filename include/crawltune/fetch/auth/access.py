"""Which URLs get which credentials. Each task reads the auth file itself, so its secrets travel with no job."""

from __future__ import annotations

import json
import re
import tomllib
from base64 import b64encode
from collections.abc import Sequence
from typing import Any, NamedTuple

import ada_url

from crawltune.config.load import read_text
from crawltune.errors import BadInputError, describe
from crawltune.storage.fs import open_files
from crawltune.storage.fs.grants import SITES, grant_for
from crawltune.support import textfile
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


def _with_https(origins: Sequence[str]) -> set[str]:
    """A site may move its http origin to https, on the usual ports."""
    return {*origins, *(f"https://{host}" for each in origins if each == f"http://{(host := host_of(f'{each}/'))}")}


class Access:
    def __init__(self, path: str, seed_origins: Sequence[str] = (), session_key: str = "") -> None:
        """There is a `session_key` if the user has given a session of their own."""
        self._seeds = frozenset(seed_origins)
        self._https_hosts = {host_of(f"{each}/") for each in seed_origins if each.startswith("https")}
        self._http_hosts = {host_of(f"{each}/") for each in seed_origins if not each.startswith("https")}
        self._session_key = session_key
        self._session_origins = _with_https(seed_origins) if session_key else set()
        try:
            tables = tomllib.loads(_text(path)) if path else {}
        except tomllib.TOMLDecodeError as error:
            where = re.search(r"\(at .*\)", str(error))
            raise BadInputError(f"The http.auth.file {path} is not valid TOML {where[0] if where else ''}.") from None
        places = {name: f"[{name.rpartition('@')[2]}] in {path}" for name in tables}
        granted = grant_for(SITES).sites
        places |= {name: f"The connection for {name.rpartition('@')[2]}" for name in granted}
        tables |= granted
        self._sites = {_site(name, places[name]): _headers(table, places[name]) for name, table in tables.items()}
        self._hosts = {_host_in(site): site for site in self._sites}
        self.logins: dict[str, FormLogin] = {}  # by host
        for name, table in tables.items():
            if "login" in table:
                site = _site(name, places[name])
                if (host := _host_in(site)) in self.logins:
                    raise BadInputError(f"{places[name]}: a host has one set of cookies, and so can have one login.")
                self.logins[host] = _login(table["login"], site, places[name])

    def _may_go_in_clear(self, origin: str, host: str) -> bool:
        """For an entry without a scheme, the seeds tell: the host's own, or else all of them."""
        if host in self._https_hosts:
            return origin in self._seeds
        return host in self._http_hosts or not self._https_hosts

    def sites_of(self, url: str) -> tuple[str, ...]:
        """The ways in which the file may name its site, the most exact first."""
        origin = origin_of(url)
        host = host_of(url)
        is_secure = url.startswith("https")
        if not (is_secure or self._may_go_in_clear(origin, host)):
            return (origin,)
        return origin, host + (origin.rpartition(host)[2] or (":443" if is_secure else ":80")), host

    def _entry(self, url: str) -> Headers | None:
        names = self.sites_of(url) if self._sites else ()
        return next((self._sites[name] for name in names if name in self._sites), None)

    def headers(self, url: str) -> Headers:
        return self._entry(url) or {}

    def is_for_session(self, url: str) -> bool:
        return bool(self._session_origins) and origin_of(url) in self._session_origins

    def has_only_session(self, host: str) -> bool:
        is_seeded = host in self._https_hosts or host in self._http_hosts
        return bool(self._session_key) and is_seeded and host not in self._hosts

    def secret_of(self, host: str) -> str | None:
        """What only the holder of a host's credentials knows. None if it has none."""
        if host not in self._hosts:
            return self._session_key if self.has_only_session(host) else None
        login = self.logins.get(host)
        secrets = [host, self._sites[self._hosts[host]], login and login.fields]
        return json.dumps(secrets, sort_keys=True) + self._session_key

    def names(self, url: str) -> bool:
        """Whether it gets credentials."""
        return self.is_for_session(url) or self._entry(url) is not None

    def withheld(self, url: str) -> str | None:
        """Why it gets none, where the user may expect that it does."""
        if self.names(url):
            return None
        if host_of(url) in self._hosts:
            return f"http.auth.file has no credentials for {origin_of(url)}"
        return (
            f"http.requests.session is not used for {origin_of(url)}, which no seed names"
            if self._session_key
            else None
        )
