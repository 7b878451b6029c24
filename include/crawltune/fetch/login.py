"""A site's form login: made before the run's first page, and again whenever a page asks for it."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable
from urllib.parse import urlencode

import ada_url
import msgspec

from crawltune.fetch.access import FormLogin, site_names
from crawltune.fetch.cookies import Cookies
from crawltune.fetch.entries import Queued, Result
from crawltune.fetch.line import Line
from crawltune.fetch.response import FetchError, LoginError, Response, Upload
from crawltune.fetch.sealing import seal, unseal
from crawltune.model.failure import Failure, FailureKind
from crawltune.model.fetching import Outcome
from crawltune.parse.charset import to_utf8
from crawltune.parse.forms import Form, form_with, forms_in
from crawltune.policy.outcomes import outcome_of
from crawltune.urls.logout import LOGS_OUT, logs_out
from crawltune.urls.normalize import host_of, normalize, origin_of
from crawltune.urls.routes import without_route

PAGE_BYTES = 2 << 20
MOST_REDIRECTS = 10
_REFUSALS = (401, 403, 419, 440)  # the last two are Laravel's and IIS's for a session that has expired
_DENIED = Failure.of(FailureKind.DENIED, "the page asks for a login, although the crawl is logged in")
_DOUBTED = Failure.of(FailureKind.DENIED, "the page asks for it again at once. Check the user and the password")


class _Session(msgspec.Struct):
    cookies: str = "[]"
    is_open: bool = False
    names: list[str] = []  # of the cookies that the login has set
    places: list[str] = []  # where the form was shown and sent
    witness: str = ""  # a page that it has opened,
    is_witness_private: bool = False  # and that is known to need it
    fruitless: int = 0  # pages that asked for a login right after one


def _place(url: str) -> str:
    return url.partition("://")[2].partition("#")[0].partition("?")[0].partition(";")[0].rstrip("/")


def _html(response: Response) -> bytes:
    return response.rendered or to_utf8(response.plain(PAGE_BYTES), response.header(b"content-type"))[0]


def _stop(reason: str) -> LoginError:
    return LoginError(Failure.of(FailureKind.LOGIN, f"{reason} (http.auth.file)"))


def _target(url: str, response: Response) -> str | None:
    try:
        is_redirect = outcome_of(response.status, bool(response.location)) == Outcome.REDIRECT
        return normalize(ada_url.join_url(url, response.location)) if is_redirect else None
    except ValueError:
        return None


class Login:
    """No message holds a field's value."""

    def __init__(self, form: FormLogin, line: Line, run_started: float) -> None:
        self._form = form
        self._line = line
        self._run_started = run_started
        stored = line.host.session and unseal(line.host.session, form, run_started)
        self._session = msgspec.json.decode(stored, type=_Session) if stored else _Session()
        line.cookies = Cookies(self._session.cookies)

    def sealed(self) -> str:
        self._session.cookies = self._line.cookies.dump()
        return seal(msgspec.json.encode(self._session), self._form, self._run_started)

    def covers(self, url: str) -> bool:
        return self._form.site in site_names(url)

    async def _open(self, url: str, headers: dict[str, str], upload: Upload | None = None) -> tuple[str, Response]:
        """Follows redirects within the host, and returns where they end."""
        for hop in range(MOST_REDIRECTS):
            if objection := await self._line.objection(url):
                if hop and "Origin" in headers:
                    break  # the form is sent, and where that leads need not be read
                raise _stop(f"{_place(url)} cannot be asked for: {objection.error}")
            try:
                response, _ = await self._line.request(url, PAGE_BYTES, headers, keep_alive=False, upload=upload)
                if outcome_of(response.status, True) == Outcome.RETRY:
                    raise FetchError(Failure.of_status(response.status))
            except FetchError as error:
                raise LoginError(Failure(error.failure.kind, f"login: {error}")) from None
            target = _target(url, response)
            if not target or host_of(target) != host_of(url) or logs_out(target):
                break
            upload = upload if response.status in (307, 308) and self.covers(target) else None
            url = target
        return url, response

    async def _read_form(self, page: str) -> tuple[str, Form]:
        url, response = await self._open(normalize(ada_url.join_url(page, self._form.url)), {})
        if target := _target(url, response):
            raise _stop(f"its page {_place(url)} redirects to {_place(target)}, and shows no form")
        if response.status >= 400 and response.status not in _REFUSALS:
            raise _stop(f"its page {_place(url)} answers with HTTP {response.status}")
        if not (form := form_with(html := _html(response), self._form.fields)):
            seen = " or ".join(f"({', '.join(each.names)})" for each in forms_in(html)[:3])[:200] or "no form"
            raise _stop(f"no form of {_place(url)} has the fields {', '.join(self._form.fields)}; it has {seen}")
        return url, form

    async def _log_in(self, page: str) -> None:
        session = self._session
        session.is_open = False
        self._line.cookies = Cookies("[]")  # many sites show their form only to a stranger
        url, form = await self._read_form(page)
        try:
            action = normalize(ada_url.join_url(ada_url.join_url(url, form.base), form.action) if form.action else url)
        except ValueError:
            raise _stop(f"the form of {_place(url)} is sent by a script") from None
        if not self.covers(action) or (url.startswith("https") and not action.startswith("https")):
            raise _stop(f"the form would send the password to {origin_of(action)}, which is not its site")
        before = self._line.cookies.values(time.time())
        headers = {"Referer": url, "Origin": origin_of(url), "Content-Type": "application/x-www-form-urlencoded"}
        data = urlencode(form.filled(self._form.fields))
        if form.method == "GET":
            end, response = await self._open(f"{action.partition('?')[0]}?{data}", headers)
        else:
            end, response = await self._open(action, headers, Upload("POST", data.encode()))
        session.places = sorted({_place(url), _place(action), _place(ada_url.join_url(page, self._form.url))})
        is_back = _place(end) in session.places
        if is_back and (response.status >= 400 or form_with(_html(response), self._form.fields)):
            answer = f"HTTP {response.status}" if response.status >= 400 else "the form came back"
            raise _stop(f"{_place(url)} refused it: {answer}. Check the user and the password")
        after = self._line.cookies.values(time.time())
        session.names = [name for name, value in after.items() if before.get(name) != value]
        session.is_open = True

    def sends_to_form(self, url: str, response: Response) -> bool:
        target = _target(url, response)
        return bool(target) and _place(target or "") in self._session.places and _place(url) not in self._session.places

    def _asks_for_login(self, url: str, result: Result) -> bool:
        response = result.response
        if not response or _place(url) in self._session.places:
            return False
        if browsing := result.browsing:
            ways = map(_place, [*browsing.led_to, browsing.shown_url or ""])
            if browsing.wants_login or not set(ways).isdisjoint(self._session.places):
                return True
        if response.status in _REFUSALS or self.sends_to_form(url, response):
            return True
        is_html = result.outcome == Outcome.SUCCESS and "html" in response.header(b"content-type").lower()
        return is_html and bool(form_with(_html(response), self._form.fields))

    @property
    def _has_session(self) -> bool:
        names = self._session.names
        return self._session.is_open and not (names and self._line.cookies.values(time.time()).keys().isdisjoint(names))

    async def _has_expired(self) -> bool:
        """Once a login has been of no use, it takes a page that used to open to justify another."""
        session = self._session
        if not (session.fruitless and session.witness):
            return True
        response, _ = await self._line.request(session.witness, PAGE_BYTES, {}, keep_alive=False)
        outcome = outcome_of(response.status, bool(response.location))
        return self._asks_for_login(session.witness, Result(outcome, response=response))

    def _despite_login(self, entry: Queued, result: Result) -> Result:
        """A login may fail without saying so. But if other pages open, this one may just not be for our user."""
        session = self._session
        session.fruitless += 1
        if not session.witness and (session.fruitless > 1 or not session.names):
            session.is_open = False
            raise _stop(f"{_place(entry.url)} asks for it again at once. Check the user and the password")
        may_be_own_form = result.outcome == Outcome.SUCCESS and session.witness and not result.browsing
        if not entry.signature and (result.outcome == Outcome.GONE or may_be_own_form):
            return result
        return Result.failed(_DENIED if session.witness else _DOUBTED, seconds=result.seconds)

    async def around(self, entry: Queued, download: Callable[[], Awaitable[Result]]) -> Result:
        """Raises LoginError. What was answered without a session is never returned."""
        session = self._session
        if logs_out(entry.url):
            return Result(Outcome.BLOCKED, LOGS_OUT)
        if is_fresh := not self._has_session:
            await self._log_in(entry.url)
        result = await download()
        asks = has_asked = self._asks_for_login(entry.url, result)
        if asks and not is_fresh and await self._has_expired():
            await self._log_in(entry.url)
            result = await download()
            asks = self._asks_for_login(entry.url, result)
        if asks:
            return self._despite_login(entry, result)
        is_page = result.outcome in (Outcome.SUCCESS, Outcome.NOTMODIFIED) and not (entry.asset or entry.sitemap)
        if is_page and (has_asked or not session.is_witness_private) and _place(entry.url) not in session.places:
            session.witness = without_route(entry.url)
            session.is_witness_private = has_asked
        if has_asked:
            session.fruitless = 0
        return result
