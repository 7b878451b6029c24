"""Kerberos for Hadoop's web ports (SPNEGO, RFC 4559), from a ticket cache or a keytab.

Both are found as Kerberos' own tools find them: by KRB5CCNAME, KRB5_CLIENT_KTNAME and krb5.conf. Nothing is loaded
until a server asks.
"""

from __future__ import annotations

import base64
import os
import subprocess
import threading
import time
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import requests

from crawltune.errors import CrawlError
from crawltune.support.extras import how_to_install

SPNEGO = "1.3.6.1.5.5.2"
KINIT_SECONDS = 20
MIN_RENEWAL_PAUSE_SECONDS = 1
LOGIN_ADVICE = "Run kinit, or set KRB5_CLIENT_KTNAME to a keytab."


class KerberosError(CrawlError):
    """There is no ticket, or none that the server takes."""


def _gssapi() -> Any:
    try:
        import gssapi
    except ImportError:
        raise KerberosError(
            f"The cluster asks for Kerberos. Run {how_to_install('kerberos')}. That needs a C "
            "compiler and Kerberos' headers (libkrb5-dev or krb5-devel)."
        ) from None
    return gssapi


def _reason(error: Any) -> str:
    statuses = error.get_all_statuses(error.min_code, False) if error.min_code else []
    return "; ".join(statuses or error.get_all_statuses(error.maj_code, True))


def _credentials() -> Any:
    """With a keytab, the library also gets a new ticket here, once the last is half spent."""
    gssapi = _gssapi()
    try:
        credentials = gssapi.Credentials(usage="initiate", mechs=[gssapi.MechType.kerberos])
        is_valid = credentials.lifetime != 0
    except gssapi.exceptions.ExpiredCredentialsError:
        is_valid = False
    except gssapi.exceptions.GSSError as error:
        raise KerberosError(
            f"The cluster asks for Kerberos, and there is no valid ticket ({_reason(error)}). {LOGIN_ADVICE}"
        ) from None
    if not is_valid:
        raise KerberosError(f"The cluster asks for Kerberos, and the ticket has expired. {LOGIN_ADVICE}")
    return credentials


class _Renewal:
    """A ticket can be renewed only while it is valid, and a server's cookie may spare it any use until it is not."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._due: float | None = None

    def watch(self, credentials: Any) -> None:
        due = time.time() + max((credentials.lifetime or 0) / 2, MIN_RENEWAL_PAUSE_SECONDS)
        self._due = min(due, self._due or due)

    def renew_if_due(self) -> None:
        with self._lock:
            if self._due is None or time.time() < self._due:
                return
            self._due = None
            # GSSAPI cannot renew. A failure shows when a server next asks for the ticket.
            if not os.environ.get("KRB5_CLIENT_KTNAME"):
                with suppress(OSError, subprocess.TimeoutExpired):
                    subprocess.run(
                        ["kinit", "-R"], stdin=subprocess.DEVNULL, capture_output=True, timeout=KINIT_SECONDS
                    )
            with suppress(KerberosError, _gssapi().exceptions.GSSError):
                self.watch(_credentials())


_renewal = _Renewal()


def _authorization(host: str) -> str:
    gssapi = _gssapi()
    credentials = _credentials()
    try:
        _renewal.watch(credentials)
        service = gssapi.Name(f"HTTP@{host}", gssapi.NameType.hostbased_service)
        context = gssapi.SecurityContext(name=service, usage="initiate", mech=gssapi.OID.from_int_seq(SPNEGO))
        return f"Negotiate {base64.b64encode(context.step()).decode()}"
    except gssapi.exceptions.GSSError as error:
        raise KerberosError(
            f"Kerberos gives no ticket for HTTP/{host} ({_reason(error)}). "
            "Check krb5.conf, and name the host as its principal does."
        ) from None


def is_challenge(response: requests.Response) -> bool:
    offered = response.headers.get("WWW-Authenticate", "")
    return response.status_code == requests.codes.unauthorized and "negotiate" in offered.lower()


def answered(session: requests.Session, response: requests.Response, timeout: tuple[int, int]) -> requests.Response:
    """That response, or if it asks for Kerberos, the response to its request with a ticket. No redirect is followed."""
    _renewal.renew_if_due()
    if not is_challenge(response):
        return response
    request = response.request.copy()
    address = urlsplit(response.url)
    request.headers.pop("Cookie", None)
    request.headers["Authorization"] = _authorization(address.hostname or "")
    if hasattr(request.body, "seek"):
        requests.utils.rewind_body(request)
    response = session.send(request, timeout=timeout, allow_redirects=False)
    # Hadoop's filter refuses a bad ticket with 403 and a page that names the exception.
    is_refused = response.status_code == requests.codes.forbidden and b"GSSException" in response.content
    if is_refused or response.status_code == requests.codes.unauthorized:
        raise KerberosError(
            f"{address.netloc} refused the Kerberos ticket of {_credentials().name}. Check that the two clocks "
            f"agree, and that the server's keytab has the current key of HTTP/{address.hostname}."
        )
    return response


def copy_tickets(path: str) -> None:
    """For Java, which reads no cache but a file, and knows nothing of KRB5_CLIENT_KTNAME."""
    try:
        _credentials().store({"ccache": f"FILE:{path}"}, usage="initiate", overwrite=True)
    except _gssapi().exceptions.GSSError as error:
        raise KerberosError(f"Cannot pass the Kerberos ticket to Hadoop's client ({_reason(error)}).") from None
