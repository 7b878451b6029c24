"""Which links would end a login's session."""

from __future__ import annotations

import re

_WORDS = (
    r"(?:log|sign)[-_ ]?(?:me[-_ ]?)?(?:out|off)|abmelden|ausloggen|(?:se[-_ ])?d[eé]conne(?:xion|cter)"
    r"|cerrar[-_ ]?sesi[oó]n|uitloggen|end[-_ ]?session"
)
# A whole segment or value, or its end after one of a few words: /docs/how-to-log-out is a page.
_URL = re.compile(
    rf"[/?&=:!.](?:(?:user|do|auth|sso|account|member|admin|session)s?[-_]?)?(?:{_WORDS})(?:\.\w{{2,6}})?(?=[/?&=;#]|$)",
    re.IGNORECASE,
)
_ANCHOR = re.compile(rf"\W*(?:{_WORDS})\W*(?:\(.*\))?\s*", re.IGNORECASE)
LOGS_OUT = "a log-out link, on a host with credentials (http.auth.file)"


def logs_out(url: str, anchor: str = "") -> bool:
    """`url` is normalised."""
    return bool(_URL.search(url, url.index("/", 8)) or (len(anchor) < 200 and _ANCHOR.fullmatch(anchor)))
