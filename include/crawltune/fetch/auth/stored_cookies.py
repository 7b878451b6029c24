"""Carries a host's cookies from one round to the next. Those that come with credentials are stored only encrypted."""

from __future__ import annotations

import time
from collections.abc import Iterable

from crawltune.fetch.auth.access import Access
from crawltune.fetch.auth.cookies import Cookies, DomainCookies, merged, stored_cookies
from crawltune.fetch.auth.set_cookie import Cookie
from crawltune.model.host import Host
from crawltune.urls.domains import domain_of

VISIT_SECONDS = 3600  # a host that was not asked for this long has forgotten its visitor


def _remembered(host: Host) -> list[Cookie]:
    is_over = host.next_request_time + VISIT_SECONDS < time.time()
    return [] if is_over and not host.signs_on else stored_cookies(host.cookies)  # signing on again would take rounds


class TaskCookies:
    """What the hosts of one fetch task share. `neighbours` are the stored hosts that hold cookies of their domains."""

    def __init__(self, access: Access, run_started: float, neighbours: Iterable[Host]) -> None:
        self.access = access
        self.run_started = run_started
        self.public = DomainCookies()
        self.of_session = DomainCookies()  # the seeds' hosts are one user to a session, as they are in its own jar
        for host in neighbours:
            self.public.add(_remembered(host))
            if access.has_only_session(host.host) and (state := self.unsealed(host)):
                self.of_session.add(stored_cookies(state.decode()))

    def unsealed(self, host: Host) -> bytes | None:
        if not (host.session and (secret := self.access.secret_of(host.host))):
            return None
        from crawltune.fetch.auth.sealing import unseal

        return unseal(host.session, secret, self.run_started)


class HostCookies:
    """A URL that gets credentials has the secret cookies too. Another scheme or port of its host has not.

    Unless it `keeps_all`, it has only those that were set during a login, which the site may renew.
    """

    def __init__(self, host: Host, task: TaskCookies, *, keeps_all: bool = True) -> None:
        self.keeps_all = keeps_all
        self.is_logging_in = False
        self._host = host
        self._task = task
        self._access = access = task.access
        self._key = access.secret_of(host.host)
        self._public = Cookies(host.host, task.public if keeps_all else DomainCookies())
        shared = task.of_session if keeps_all and access.has_only_session(host.host) else DomainCookies()
        self.secret = Cookies(host.host, shared, secret=True)
        self.login_state: bytes | None = None
        stored = _remembered(host) if keeps_all else []
        if self._key:
            # Earlier releases stored a session's cookies in clear, and without a time.
            self.secret.add([each for each in stored if not each.time])
            stored = [each for each in stored if each.time]
            if host.host in access.logins:
                self.login_state = task.unsealed(host)
            elif keeps_all and (state := task.unsealed(host)):
                self.secret.add(stored_cookies(state.decode()))
        self._public.add(stored)

    def _is_secret(self, url: str) -> bool:
        return self._key is not None and self._access.names(url)

    def header(self, url: str) -> str:
        public = self._public.header(url)
        return merged(self.secret.header(url), public) if self._is_secret(url) else public

    def take(self, url: str, set_cookie: str) -> None:
        if not self._is_secret(url):
            if self.keeps_all:
                self._public.take(url, set_cookie, time.time())
        elif self.keeps_all or self.is_logging_in or self.secret.has(set_cookie.partition("=")[0].strip()):
            self.secret.take(url, set_cookie, time.time())

    def for_scripts(self, url: str) -> list[Cookie]:
        jars = (self._public, self.secret) if self._is_secret(url) else (self._public,)
        return [each for jar in jars for each in jar.live(time.time()) if not each.is_hidden]

    @property
    def are_borrowed(self) -> bool:
        """Whether another host has set one."""
        return any(each.domain and each.setter != self._host.host for each in self._public.live(time.time()))

    def store(self, login_state: bytes | None) -> None:
        """A login's state holds the secret cookies."""
        host = self._host
        host.cookies = self._public.dump()
        host.cookie_domain = domain_of(host.host) if self._public.are_shared or self.secret.are_shared else None
        host.session = None
        if self._key and (state := login_state or self.secret.dump().encode()) != b"[]":
            from crawltune.fetch.auth.sealing import seal

            host.session = seal(state, self._key, self._task.run_started)
