"""The connection type for a site's credentials. Each connection becomes an entry like those of http.auth.file."""

from __future__ import annotations

from typing import Any

import msgspec
from airflow.sdk import BaseHook
from airflow.sdk.exceptions import AirflowNotFoundException

from crawltune.airflow.provider import SITE_EXTRAS, SITE_TITLE, SITE_TYPE
from crawltune.config import Settings
from crawltune.errors import BadInputError
from crawltune.storage.fs.grants import SITES, Grant, grant, grant_for

Entry = dict[str, object]


def _site(found: Any, place: str) -> str:
    """The form has one field for it. A connection's URI gives the port apart, and its JSON may the scheme."""
    if not (site := (found.host or "").strip().rstrip("/")):
        raise BadInputError(f"{place} needs a site as its host, such as https://intranet.example.org.")
    scheme = f"{found.schema}://" if found.schema and "://" not in site else ""
    return f"{scheme}{site}{f':{found.port}' if found.port else ''}"


def _table(extra: dict[str, Any], name: str, place: str) -> Entry:
    """In a connection's URI it is JSON text. No message holds a value."""
    value = extra.get(name, {})
    try:
        return msgspec.convert(msgspec.json.decode(value) if isinstance(value, str) else value, Entry)
    except msgspec.DecodeError:
        raise BadInputError(f'{place}: {name} must be a JSON object, such as {{"name": "value"}}.') from None


def _entry(found: Any, place: str) -> Entry:
    extra = {name: value for name, value in found.extra_dejson.items() if value}  # the form also sends empty fields
    if unknown := extra.keys() - SITE_EXTRAS.keys():
        raise BadInputError(f"{place} has the extra {min(unknown)!r:.40}. It may have {', '.join(SITE_EXTRAS)}.")
    headers = _table(extra, "secret_headers", place)
    if "token" in extra:
        headers["Authorization"] = f"Bearer {extra['token']}"
    entry: Entry = {"headers": headers} if headers else {}
    pair = {"username": found.login, "password": found.password}
    if "login_url" in extra:
        names = (extra.get("user_field", "username"), extra.get("password_field", "password"))
        fields = {str(name): value for name, value in zip(names, pair.values(), strict=True) if value}
        return entry | {"login": {"url": extra["login_url"], "fields": _table(extra, "secret_fields", place) | fields}}
    if for_form := extra.keys() & {"user_field", "password_field", "secret_fields"}:
        raise BadInputError(f"{place} has {min(for_form)}, which needs a login_url.")
    if "token" in extra and any(pair.values()):
        raise BadInputError(f"{place} has both a token and a user or password. A request can carry only one of them.")
    if not (entry := entry | {name: value for name, value in pair.items() if value}):
        raise BadInputError(f"{place} holds no password, token or header.")
    return entry


class SiteHook(BaseHook):
    conn_name_attr = "site_conn_id"
    conn_type = SITE_TYPE
    hook_name = SITE_TITLE

    def __init__(self, site_conn_id: str) -> None:
        super().__init__()
        self.site_conn_id = site_conn_id

    def get_conn(self) -> tuple[str, Entry]:
        """The site and its credentials."""
        name = self.site_conn_id
        try:
            found = self.get_connection(name)
        except AirflowNotFoundException:
            raise BadInputError(f"Airflow has no connection {name} (airflow.site.connections).") from None
        place = f"The connection {name}"
        if found.conn_type != SITE_TYPE:  # its password was not meant for a web server
            raise BadInputError(f"{place} has the type {found.conn_type}, and a site's needs {SITE_TYPE}.")
        return _site(found, place), _entry(found, place)


def grant_sites(settings: Settings) -> None:
    """Gives this task's jobs the credentials of the crawl's own connections, and no others."""
    sites: dict[str, Entry] = {}
    for name in dict.fromkeys(settings.airflow.site_connections.replace(",", " ").split()):
        site, entry = SiteHook(name).get_conn()
        if sites.setdefault(site, entry) is not entry:
            raise BadInputError(f"The connection {name} is the second for its site (airflow.site.connections).")
    if sites != grant_for(SITES).sites:
        grant({SITES: Grant(sites=sites)})
    if sites:
        from crawltune.fetch.auth.access import Access

        Access("")  # which checks them here, and not first in a job
