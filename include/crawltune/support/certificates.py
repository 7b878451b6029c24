"""The one rule by which every HTTP client here trusts certificates. None of them reads proxy variables."""

from __future__ import annotations

import os
import re
import ssl
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from crawltune.errors import BadInputError

if TYPE_CHECKING:
    import requests

CA_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE")
PROXY_VARIABLES = ("https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY")


def _named_bundles() -> tuple[tuple[str, str], ...]:
    return tuple((name, path) for name in CA_VARIABLES if (path := os.environ.get(name)))


@cache
def _context(bundles: tuple[tuple[str, str], ...]) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for path, name in {path: name for name, path in bundles}.items():
        try:
            context.load_verify_locations(**{"capath" if os.path.isdir(path) else "cafile": path})
        except OSError as error:
            reason = "it holds no certificate in PEM form" if isinstance(error, ssl.SSLError) else error.strerror
            raise BadInputError(f"Cannot use {path}, which {name} names: {reason}.") from None
    if not bundles:
        context.load_default_certs()
    return context


def tls_context() -> ssl.SSLContext:
    """Trusts what the CA_VARIABLES name, or else what the system does. Loading takes 20 ms, so ask only for https."""
    return _context(_named_bundles())


def named_authorities(*more_variables: str) -> str:
    """The certificates in the files that the variables name, for a client or a machine that does not read those."""
    paths = dict.fromkeys(os.environ.get(name, "") for name in (*more_variables, *CA_VARIABLES))
    text = "".join(Path(path).read_text("ascii", "ignore") for path in paths if os.path.isfile(path))
    return "".join(f"{each}\n" for each in re.findall(r"-+BEGIN CERTIFICATE-+[^-]*-+END CERTIFICATE-+", text))


def check_bundles() -> None:
    for name, path in _named_bundles():
        if not os.path.exists(path):
            raise BadInputError(f"{path}, which {name} names, does not exist.")


def use_trust(adapter: requests.adapters.HTTPAdapter) -> None:
    """Makes an adapter verify with `tls_context`, unless it or its session has been told otherwise."""
    if "ssl_context" in adapter.poolmanager.connection_pool_kw:
        return
    own_key = adapter.build_connection_pool_key_attributes
    own_check = adapter.cert_verify
    unshared = cache(lambda: _context.__wrapped__(_named_bundles()))

    def key(request, verify, cert=None):  # type: ignore[no-untyped-def]
        host, options = own_key(request, verify, cert)
        if verify is True and host["scheme"] == "https":
            # A client certificate is loaded into the context, which others must then not share.
            options["ssl_context"] = unshared() if cert else tls_context()
        return host, options

    def check(pool, url, verify, cert):  # type: ignore[no-untyped-def]
        own_check(pool, url, verify, cert)  # type: ignore[no-untyped-call]
        if verify is True:
            pool.ca_certs = pool.ca_cert_dir = None  # or requests would add its own bundle

    vars(adapter).update(build_connection_pool_key_attributes=key, cert_verify=check)


def _own_context(authorities: str, client_certificate: str) -> ssl.SSLContext:
    import tempfile

    context = _context.__wrapped__(_named_bundles())
    context.check_hostname = False  # urllib3 checks it, unless the session says not to verify
    try:
        if authorities:
            context.load_verify_locations(cadata=authorities)
        if client_certificate:
            with tempfile.NamedTemporaryFile("w") as file:  # which only this user may read
                file.write(client_certificate)
                file.flush()
                context.load_cert_chain(file.name, password="")
    except (ssl.SSLError, TypeError):
        raise BadInputError("The connection's certificates must be in PEM form, with an unencrypted key.") from None
    return context


def direct_session(authorities: str = "", client_certificate: str = "") -> requests.Session:
    """Both are in PEM form. The authorities are trusted besides the usual ones."""
    import requests

    session = requests.Session()
    session.trust_env = False
    adapter = requests.adapters.HTTPAdapter()
    if authorities or client_certificate:
        adapter.poolmanager.connection_pool_kw["ssl_context"] = _own_context(authorities, client_certificate)
    use_trust(adapter)
    session.mount("https://", adapter)
    return session


def unread_proxy_variable() -> str | None:
    return next((name for name in PROXY_VARIABLES if os.environ.get(name)), None)
