"""Reads the lines of `http.headers`. No message holds a value, which may be a credential."""

from __future__ import annotations

import re

_LINE = re.compile(r"([\w!#$%&'*+.^`|~-]+):([ -~]*)", re.ASCII)  # RFC 9110, section 5
_SECRET = "http.auth.file, which is for named hosts. Settings are stored, and these headers go to every host"
# A scheme of HTTP authentication, a labelled secret, or a URL with a password.
_LABELLED = re.compile(r"(?i)^(bearer|basic|digest|token) \S|(token|secret|key|passw\w*|pwd)=\S|://[^/\s]*:[^/\s]*@")
_RUN = re.compile(r"[\w+=-]{12,}")
_SWITCH = re.compile(r"[a-z](?=[A-Z\d])|[A-Z](?=\d)|\d(?=[A-Za-z])")
_FEW_SWITCHES = 4  # as a name in camel case has, or one with a version
# The first that fits a name says why it is refused.
_REFUSED = (
    (r"user-agent", "Set http.agent.name, http.agent.url and http.agent.email instead"),
    (r"proxy-authorization", f"Set http.proxy.username for a proxy. Put a site's credentials in {_SECRET}"),
    (r"if-.*", "The crawler sets conditions itself (http.enable.if.modified.since.header)"),
    (
        r"host|connection|keep-alive|upgrade|expect|te|trailer|range|(transfer|accept)-encoding|(content|proxy)-.*",
        "Only the HTTP client may set it",
    ),
    (
        r".*(auth(?!or\b|ority)|cookie|token|secret|passw|credential|session|signature|jwt|[cx]srf|key\b|bypass|hmac"
        r"|\b(pass|pwd|pin|otp|sig|sid|login|ticket|access(?!-control))\b).*",
        f"Put credentials in {_SECRET}",
    ),
)


def _looks_secret(value: str) -> bool:
    """Generated keys switch between digits, small letters and capitals far more often than words do."""
    is_key = any(len(_SWITCH.findall(run)) > _FEW_SWITCHES for run in _RUN.findall(value))
    return is_key or bool(_LABELLED.search(value))


def read_headers(text: str) -> dict[str, str]:
    """By name in title case, as the fetcher spells all names. Raises ValueError with the reason."""
    headers: dict[str, str] = {}
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip(" "):
            continue
        if not (parts := _LINE.fullmatch(line.lstrip(" "))):
            raise ValueError(f"header {number}. Write Name: value, in printable ASCII and with no space in the name")
        name, value = parts[1].title(), parts[2].strip()
        if reason := next((why for names, why in _REFUSED if re.fullmatch(names, name.lower())), None):
            raise ValueError(f"{name}. {reason}")
        if _looks_secret(value):
            raise ValueError(f"{name}. Put credentials in {_SECRET}")
        if name in headers:
            raise ValueError(f"{name} twice. Join its values with commas")
        headers[name] = value
    return headers


def checked_headers(raw: object) -> str:
    """Lines, or a list of them, as one text. Raises ValueError with the reason."""
    if isinstance(raw, list | tuple) and all(isinstance(each, str) for each in raw):
        if any("\n" in each for each in raw):
            raise ValueError("a header with a line break in it")
        raw = "\n".join(raw)
    if not isinstance(raw, str):
        raise ValueError("this. Give lines of Name: value, or a list of them")
    return "\n".join(map(": ".join, read_headers(raw).items()))
