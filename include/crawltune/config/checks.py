"""Checks one value against the table of settings."""

from __future__ import annotations

import difflib
import ipaddress
import re
import sys
from typing import Annotated, Any, Literal

from msgspec import Meta, convert

from crawltune.config.headers import checked_headers
from crawltune.config.setting import Setting
from crawltune.config.table import CONTENT_PREFIX, FIELD_PREFIX, HADOOP_PREFIXES, HOST_PREFIX, SETTINGS
from crawltune.errors import BadInputError
from crawltune.model.values import Value

_BOOLEANS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
_SYNONYMS = {"DefaultFetchSchedule": "fixed", "AdaptiveFetchSchedule": "adaptive", "aiohttp": "builtin"}
_TYPE_NAMES = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}
_FINITE = Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)]


def _from_text(setting: Setting[Any], text: str) -> object:
    """A command line and an XML file give every value as text."""
    if isinstance(setting.default, bool):
        return _BOOLEANS.get(text.strip().lower(), text)
    if not isinstance(setting.default, str):
        return int(number) if (number := float(text)).is_integer() else number
    if setting.secret:
        return text
    spelled = _SYNONYMS.get(text.strip().rpartition(".")[2], text.strip()).lower()
    return next((choice for choice in setting.choices if choice.lower() == spelled), text.strip())


def _limits(setting: Setting[Any]) -> tuple[Any, str]:
    """The type of the values that it allows, and those in words."""
    if setting.choices:
        return Literal[setting.choices], f"one of {', '.join(setting.choices)}"
    if setting.pattern:
        form = rf"\A(?:{setting.pattern[0]}){'' if setting.default else '?'}\Z"
        return Annotated[str, Meta(pattern=form)], setting.pattern[1]
    bounds = [f"at {edge} {at:.12g}" for edge, at in (("least", setting.low), ("most", setting.high)) if at is not None]
    return Annotated[float, Meta(ge=setting.low, le=setting.high)] if bounds else Any, " and ".join(bounds)


def _valid(setting: Setting[Any], raw: object) -> Value:
    """Raises ValueError with what is wanted instead."""
    kind = type(setting.default)
    wanted = _TYPE_NAMES[kind]
    if setting.is_list and isinstance(raw, list | tuple) and all(isinstance(each, str) for each in raw):
        raw = " ".join(each.strip().replace(" ", "%20") for each in raw)
    try:
        plain = _from_text(setting, raw) if isinstance(raw, str) else raw
        value: Value = convert(plain, _FINITE if kind is float else kind, strict=kind is not int)
        allowed, wanted = _limits(setting)
        convert(value, allowed)
        if setting.name == "db.max.outlink.length" and 0 <= float(value) < 16:
            wanted = "at least 16, or negative"
            raise ValueError
        if setting.name == "http.private.hosts.allowed":
            wanted = "host names and networks such as 10.0.0.0/8, separated by commas"
            [ipaddress.ip_network(item.strip(), strict=False) for item in str(value).split(",") if "/" in item]
    except ValueError:
        raise ValueError(wanted) from None
    return value


def checked(name: str, raw: object, origin: str) -> Value:
    """`origin` says where the value was found, for the message."""
    setting = Setting(name, "", "", "") if name.startswith((FIELD_PREFIX, HOST_PREFIX)) else SETTINGS.get(name)
    if setting is None and name.startswith(HADOOP_PREFIXES):
        if not re.fullmatch(r"[\w.-]+", name) or not isinstance(raw, Value):
            raise BadInputError(f"Cannot pass {name!r}{origin} to Hadoop: it needs a plain name and a single value.")
        return raw
    if setting is None:
        close = difflib.get_close_matches(name.lower(), SETTINGS, n=1)
        hint = f"Did you mean {close[0]}?" if close else "`crawltune settings` lists them all."
        raise BadInputError(f"Unknown setting {name!r}{origin}. {hint}")
    if name == "http.headers":
        try:
            return checked_headers(raw)
        except ValueError as reason:
            raise BadInputError(f"The setting {name}{origin} cannot send {reason}.") from None
    if name.startswith(CONTENT_PREFIX) and isinstance(raw, list | tuple) and all(isinstance(s, str) for s in raw):
        raw = ", ".join(raw)
    try:
        return _valid(setting, raw)
    except ValueError as wanted:
        unit = f" ({setting.unit})" if setting.unit else ""
        given = "" if setting.secret or "@" in str(raw) else f", not {raw!r}"  # a URL may hold a password
        raise BadInputError(f"The setting {name}{origin} must be {wanted}{unit}{given}.") from None
