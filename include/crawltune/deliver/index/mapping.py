"""The mapping of an OpenSearch index. A user's field may be a number on one page and anything else on the next."""

from __future__ import annotations

import json
import re

from crawltune.model.values import Json

GROUPS = ("fields", "metadata")
UNMAPPED = "unmapped"
_TYPES = {
    "keyword": ("url", "host", "language", "content_type", "digest"),
    "text": ("title", "text", "anchors"),
    "date": ("fetch_time",),
    "float": ("boost",),
}
_PLAIN = {name: {"type": kind} for kind, names in _TYPES.items() for name in names}
_NUMBER: Json = {"type": "double", "ignore_malformed": True}
# These two mean the same whichever kind of value came first.
_VIEWS = {"keyword": {"type": "keyword", "ignore_above": 256}, "number": _NUMBER}
_TEXT: Json = {"type": "text"}
_BY_FIRST_VALUE = {"long": _NUMBER, "double": _NUMBER, "string": _TEXT, "boolean": _TEXT}
_TEMPLATES = [
    {f"{group}_{kind}": {"path_match": f"{group}.*", "match_mapping_type": kind, "mapping": own | {"fields": _VIEWS}}}
    for group in GROUPS
    for kind, own in _BY_FIRST_VALUE.items()
]
# Without date detection, a field whose first value looks like a date still takes other text.
MAPPINGS = {"date_detection": False, "dynamic_templates": _TEMPLATES, "properties": _PLAIN | {UNMAPPED: _TEXT}}


def _lenient(field: Json) -> Json:
    """A type cannot be changed, but it can be told to let other values pass."""
    if "properties" in field:
        return field | {"properties": {name: _lenient(each) for name, each in field["properties"].items()}}
    if field in ({"type": "long"}, {"type": "float"}):
        return field | {"ignore_malformed": True, "fields": _VIEWS}
    return field | {"fields": _VIEWS} if field == {"type": "text", "fields": {"keyword": _VIEWS["keyword"]}} else field


def upgrade_of(mappings: Json) -> Json | None:
    """What an index that an earlier release made lacks. One that its user has designed is left alone."""
    known = mappings.get("properties", {})
    if mappings.keys() != {"date_detection", "properties"} or any(known.get(n) != own for n, own in _PLAIN.items()):
        return None
    return {"dynamic_templates": _TEMPLATES, "properties": {g: _lenient(known[g]) for g in GROUPS if g in known}}


def set_aside(source: Json, error: Json) -> bool:
    """Turns the values that a refusal is about into text in UNMAPPED. Returns whether there were any.

    No mapping takes an object and a plain value under one name, nor more names than the index's limit.
    """
    reason = f"{error.get('reason')} {error.get('caused_by')}"
    values = [(group, name) for group in GROUPS for name in source.get(group, ())]
    paths = re.findall(rf"\[((?:{'|'.join(GROUPS)})\.[^\]]*)\]", reason)
    named = [(g, name) for g, name in values if any(f"{path}.".startswith(f"{g}.{name}.") for path in paths)]
    if not named and (paths or "Limit of" in reason or "parsing_exception" in str(error.get("type"))):
        # Odd names and deep or many keys are the likely cause, so the plain values go last.
        odd = [(g, name) for g, name in values if "." in name or isinstance(source[g][name], dict | list)]
        named = odd or values
    for group, name in named:
        value = json.dumps(source[group].pop(name), ensure_ascii=False)
        source.setdefault(UNMAPPED, []).append(f"{group}.{name}: {value}")
    return bool(named)
