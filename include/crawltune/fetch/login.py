"""A site's form login: made before the run's first page, and again whenever a page asks for it."""

from __future__ import annotations

import re
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from urllib.parse import parse_qsl, urlencode, urlsplit

import ada_url
import msgspec

from crawltune.fetch.auth.access import Access, FormLogin
from crawltune.fetch.auth.cookies import stored_cookies
from crawltune.fetch.entries import Queued, Result
from crawltune.fetch.http.response import FetchError, LoginError, Response, Upload
from crawltune.fetch.politeness.slot import HostSlot
from crawltune.model.failure import Failure, FailureKind
from crawltune.model.fetching import Outcome
from crawltune.parse.decode.charset import to_utf8, with_encoded_query
from crawltune.parse.extract.forms import Form, form_with, forms_in
from crawltune.parse.formats.html import refresh_target
from crawltune.policy.fingerprints import words_of
from crawltune.policy.outcomes import outcome_of
from crawltune.storage.fs.grants import SITES, grant_for
from crawltune.urls.actions import logs_out, names_action
from crawltune.urls.normalize import normalize, origin_of
from crawltune.urls.routes import without_route

PAGE_BYTES = 2 << 20
MOST_REDIRECTS = 10
_REFUSALS = (401, 403, 419, 440)  # the last two are Laravel's and IIS's for a session that has expired
_NOTICE_BYTES = 32 << 10
_REFRESH = re.compile(rb"""<meta\s(?=[^<>]*refresh)[^<>]*?content=["']([^"<>]*)""", re.IGNORECASE)
_SAYS_LOG_IN = re.compile(
    rb"\b(?:log|sign)(?:ged|ed)?[- ]?[io]n\b|session\W(?:\w+\W){0,2}(?:expired|timed out)", re.IGNORECASE
)
_SAYS_LOG_OUT = re.compile(rb"(?:log|sign)[-_ ]?o(?:ut|ff)", re.IGNORECASE)
_DENIED = Failure.of(FailureKind.DENIED, "the page asks for a login, although the crawl is logged in")
_DOUBTED = Failure.of(FailureKind.DENIED, "the page asks for it again at once. Check the user and the password")


class _Session(msgspec.Struct):
    cookies: str = "[]"
    is_open: bool = False
    names: list[str] = []  # of the cookies that the login has set
    places: list[str] = []  # where the form was shown and sent
    probe: str = ""  # a page that it has opened,
    is_witness_private: bool = False  # and that is known to need it
    closed: set[str] = set()  # what pages' scripts ask for, and this user may not have
    is_form_everywhere: bool = False
    fruitless: int = 0  # pages that asked for a login right after one


def _place(url: str) -> str:
    return url.partition("://")[2].partition("#")[0].partition("?")[0].partition(";")[0].rstrip("/")


def _with_own_query(url: str) -> str:
    """Without the way back and the tokens, which differ each time."""
    kept = [(name, value) for name, value in parse_qsl(urlsplit(url).query) if len(value) < 24 and "/" not in value]
    return f"{url.partition('?')[0]}?{urlencode(kept)}"


def _is_at(url: str, place: str) -> bool:
    """Many sites have one path, and tell their pages apart by the query."""
    return _place(url) == _place(place) and set(parse_qsl(urlsplit(place).query)) <= set(parse_qsl(urlsplit(url).query))


def _html(response: Response) -> bytes:
    return response.rendered or to_utf8(response.plain(PAGE_BYTES), response.header(b"content-type"))[0]


def _stop(reason: str) -> LoginError:
    source = "airflow.site.connections or http.auth.file" if grant_for(SITES).sites else "http.auth.file"
    return LoginError(Failure.of(FailureKind.LOGIN, f"{reason} ({source})"))


def _target(url: str, response: Response) -> str | None:
    try:
        is_redirect = outcome_of(response.status, bool(response.location)) == Outcome.REDIRECT
        return normalize(ada_url.join_url(url, response.location)) if is_redirect else None
    except ValueError:
        return None


class Login:
    """No message holds a field's value."""

    def __init__(self, form: FormLogin, slot: HostSlot, access: Access) -> None:
        self._form = form
        self._slot = slot
        self._access = access
        self._cookies = slot.cookies.secret
        stored = slot.cookies.login_state
        self._session = msgspec.json.decode(stored, type=_Session) if stored else _Session()
        self._cookies.add(stored_cookies(self._session.cookies))

    def dump(self) -> bytes:
        self._session.cookies = self._cookies.dump()
        return msgspec.json.encode(self._session)

    def covers(self, url: str) -> bool:
        return self._form.site in self._access.sites_of(url)

    def _may_lead(self, source: str, target: str) -> bool:
        """It stays on its site, and does not go from https to http."""
        return self.covers(target) and (target.startswith("https") or not source.startswith("https"))

    async def _open(self, url: str, headers: dict[str, str], upload: Upload | None = None) -> tuple[str, Response]:
        """Follows redirects within the site, and returns where they end."""
        for hop in range(MOST_REDIRECTS):
            if objection := await self._slot.objection(url):
                if hop and "Origin" in headers:
                    break  # the form is sent, and where that leads need not be read
                raise _stop(f"{_place(url)} cannot be asked for: {objection.error}")
            try:
                response, _ = await self._slot.request(url, PAGE_BYTES, headers, keep_alive=False, upload=upload)
                if outcome_of(response.status, True) == Outcome.RETRY:
                    raise FetchError(Failure.of_status(response.status))
            except FetchError as error:
                raise LoginError(Failure(error.failure.kind, f"login: {error}")) from None
            target = _target(url, response)
            upload = upload if response.status in (307, 308) else None
            if target and upload and not self._may_lead(url, target):
                raise _stop(f"a redirect would send the password to {origin_of(target)}, which is not its site")
            if not target or not self._may_lead(url, target) or names_action(target):
                break
            url = target
        return url, response

    async def _read_form(self, page: str) -> tuple[str, Form, str]:
        """With its page's URL and encoding."""
        if not self._may_lead(page, start := normalize(ada_url.join_url(page, self._form.url))):
            raise _stop(f"its page is at {origin_of(start)}, and the password does not go from https to http")
        url, response = await self._open(start, {})
        if target := _target(url, response):
            raise _stop(f"its page {_place(url)} redirects to {_place(target)}, and shows no form")
        if response.status >= 400 and response.status not in _REFUSALS:
            raise _stop(f"its page {_place(url)} answers with HTTP {response.status}")
        html, encoding = to_utf8(response.plain(PAGE_BYTES), response.header(b"content-type"))
        if not (form := form_with(html, self._form.fields)):
            seen = " or ".join(f"({', '.join(each.names)})" for each in forms_in(html)[:3])[:200] or "no form"
            raise _stop(f"no form of {_place(url)} has the fields {', '.join(self._form.fields)}; it has {seen}")
        return url, form, encoding

    async def _log_in(self, page: str) -> None:
        self._slot.cookies.is_logging_in = True
        try:
            await self._submit_form(page)
        finally:
            self._slot.cookies.is_logging_in = False

    async def _submit_form(self, page: str) -> None:
        session = self._session
        session.is_open = False
        self._cookies.forget()  # many sites show their form only to a stranger
        url, form, encoding = await self._read_form(page)
        try:
            href = with_encoded_query(form.action, encoding)
            action = normalize(ada_url.join_url(ada_url.join_url(url, form.base), href) if href else url)
        except ValueError:
            raise _stop(f"the form of {_place(url)} is sent by a script") from None
        if not self._may_lead(url, action):
            raise _stop(f"the form would send the password to {origin_of(action)}, which is not its site")
        before = self._cookies.values(time.time())
        headers = {"Referer": url, "Origin": origin_of(url), "Content-Type": "application/x-www-form-urlencoded"}
        data = form.encoded(self._form.fields, encoding)
        if form.method == "GET":
            end, response = await self._open(f"{action.partition('?')[0]}?{data}", headers)
        else:
            end, response = await self._open(action, headers, Upload("POST", data.encode()))
        session.places = [_with_own_query(each) for each in (url, ada_url.join_url(page, self._form.url))]
        if _place(action) != _place(url):
            session.places.append(_with_own_query(action))
        is_back = self._is_form(end) or end == action
        if is_back and (response.status >= 400 or form_with(_html(response), self._form.fields)):
            answer = f"HTTP {response.status}" if response.status >= 400 else "the form came back"
            raise _stop(f"{_place(url)} refused it: {answer}. Check the user and the password")
        after = self._cookies.values(time.time())
        session.names = [name for name, value in after.items() if before.get(name) != value]
        session.is_open = True

    def _is_form(self, url: str) -> bool:
        return any(_is_at(url, place) for place in self._session.places)

    def turns_away(self, url: str, response: Response) -> bool:
        target = _target(url, response)
        leads_out = target is not None and (self._is_form(target) or logs_out(target))
        return not self._is_form(url) and (response.status in _REFUSALS or leads_out)

    def _asks_for_login(self, url: str, result: Result) -> bool:
        response = result.response
        if not response or self._is_form(url):
            return False
        if self.turns_away(url, response):
            return True
        if (browsing := result.browsing) and (
            browsing.turned_away - self._session.closed
            or any(map(self._is_form, filter(None, [*browsing.led_to, browsing.shown_url])))
        ):
            return True
        if result.outcome != Outcome.SUCCESS or "html" not in response.header(b"content-type").lower():
            return False
        html = _html(response)
        refresh = _REFRESH.search(html)
        if refresh and (href := refresh_target(refresh[1].decode(errors="replace"))):
            with suppress(ValueError):
                return self._is_form(ada_url.join_url(url, href))
        return not self._session.is_form_everywhere and bool(form_with(html, self._form.fields))

    def _is_suspect(self, result: Result) -> bool:
        """Sites also turn strangers away with a 404, a redirect to a notice, or one short text for every page."""
        if result.outcome in (Outcome.GONE, Outcome.REDIRECT):
            return True
        if result.outcome != Outcome.SUCCESS or not result.response:
            return False
        html = _html(result.response)
        return len(html) < _NOTICE_BYTES and bool(_SAYS_LOG_IN.search(html)) and not _SAYS_LOG_OUT.search(html)

    @property
    def _has_session(self) -> bool:
        names = self._session.names
        return self._session.is_open and not (names and self._cookies.values(time.time()).keys().isdisjoint(names))

    async def _has_expired(self) -> bool:
        """Whether a page that used to open no longer does."""
        url = self._session.probe
        response, _ = await self._slot.request(url, PAGE_BYTES, {}, keep_alive=False)
        result = Result(outcome_of(response.status, bool(response.location)), response=response)
        return self._asks_for_login(url, result) or self._is_suspect(result)

    async def _needs_login(self, url: str, result: Result) -> bool:
        """Once a login has been of no use, it takes a probe to justify another."""
        session = self._session
        if self._asks_for_login(url, result):
            return not (session.fruitless and session.probe) or await self._has_expired()
        return bool(session.probe) and self._is_suspect(result) and await self._has_expired()

    async def _shows_more_than_to_stranger(self, url: str, result: Result) -> bool:
        """Some sites put their form into every page, and hide it from those who are logged in."""
        if result.outcome != Outcome.SUCCESS or not result.response or not self._session.names:
            return False
        response, _ = await self._slot.request(url, PAGE_BYTES, {}, keep_alive=False, signed=False)
        return response.status != 200 or bool(words_of(_html(result.response)) - words_of(_html(response)))

    def _despite_login(self, entry: Queued, result: Result) -> Result:
        """A login may fail without saying so. But if other pages open, this one may just not be for our user."""
        session = self._session
        session.fruitless += 1
        if not session.probe and (session.fruitless > 1 or not session.names):
            session.is_open = False
            raise _stop(f"{_place(entry.url)} asks for it again at once. Check the user and the password")
        may_be_own_form = result.outcome == Outcome.SUCCESS and session.probe and not result.browsing
        if not entry.signature and (result.outcome == Outcome.GONE or may_be_own_form):
            return result
        return Result.failed(_DENIED if session.probe else _DOUBTED, seconds=result.seconds)

    async def around(self, entry: Queued, download: Callable[[], Awaitable[Result]]) -> Result:
        """Raises LoginError. What was answered without a session is never returned."""
        session = self._session
        url = without_route(entry.url)
        if is_fresh := not self._has_session:
            await self._log_in(url)
        result = await download()
        if was_renewed := not is_fresh and await self._needs_login(url, result):
            await self._log_in(url)
            result = await download()
        if (is_fresh or was_renewed) and self._asks_for_login(url, result) and not result.browsing:
            session.is_form_everywhere |= await self._shows_more_than_to_stranger(url, result)
        if (is_fresh or was_renewed) and result.browsing and result.browsing.got_data and session.names:
            session.closed |= result.browsing.turned_away
        if self._asks_for_login(url, result):
            return self._despite_login(entry, result)
        is_page = result.outcome in (Outcome.SUCCESS, Outcome.NOTMODIFIED) and not (entry.asset or entry.sitemap)
        may_testify = is_page and not (self._is_form(url) or self._is_suspect(result))
        if may_testify and (was_renewed or not session.is_witness_private):
            session.probe = url
            session.is_witness_private = was_renewed
        if was_renewed:
            session.fruitless = 0
        return result
