"""Finds a login form, and fills it in as a browser would."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from urllib.parse import urlencode

import webencodings
from selectolax.lexbor import LexborNode

from crawltune.parse.extract.tree import plain_tree

_CONTROLS = "input[name], select[name], textarea[name], button[name]"


@dataclass(frozen=True)
class Form:
    action: str
    method: str
    base: str  # the page's, if it names one
    values: list[tuple[str, str]]  # what it would send untouched
    names: list[str]  # of all its controls
    charsets: str  # its accept-charset

    def encoded(self, fields: Mapping[str, str], page_encoding: str) -> str:
        """Filled in, and in the first encoding that it accepts, or else in its page's."""
        labels = self.charsets.replace(",", " ").split() or [page_encoding]
        encoding = next(filter(None, map(webencodings.lookup, filter(str.isascii, labels))), webencodings.UTF8)
        if encoding.name.startswith(("utf-16", "replacement")):  # no form is sent in these
            encoding = webencodings.UTF8
        kept = [(name, encoding.name if name.lower() == "_charset_" else value) for name, value in self.values]
        pairs = [*(pair for pair in kept if pair[0] not in fields), *fields.items()]
        encode = encoding.codec_info.encode
        return urlencode([tuple(encode(text, "xmlcharrefreplace")[0] for text in pair) for pair in pairs])


def _values(controls: list[LexborNode]) -> Iterator[tuple[str, str]]:
    is_submitted = False
    for node in controls:
        attributes = node.attributes
        name = attributes["name"] or ""
        kind = (attributes.get("type") or ("submit" if node.tag == "button" else "text")).lower()
        if "disabled" in attributes or kind in ("button", "reset", "file", "image"):
            continue
        if node.tag == "select":
            if option := node.css_first("option[selected]") or node.css_first("option"):
                yield name, option.attributes.get("value", option.text(strip=True)) or ""
        elif kind in ("checkbox", "radio"):
            if "checked" in attributes:
                yield name, attributes.get("value") or "on"
        elif kind != "submit" or not is_submitted:  # Enter presses the first button
            is_submitted |= kind == "submit"
            yield name, node.text() if node.tag == "textarea" else attributes.get("value") or ""


def forms_in(utf8: bytes) -> list[Form]:
    tree = plain_tree(utf8)
    base = tree.css_first("base[href]")
    return [
        Form(
            node.attributes.get("action") or "",
            (node.attributes.get("method") or "post").upper(),
            (base and base.attrs["href"]) or "",
            list(_values(controls := node.css(_CONTROLS))),
            [control.attrs["name"] or "" for control in controls],
            node.attributes.get("accept-charset") or "",
        )
        for node in tree.tags("form")
    ]


def form_with(utf8: bytes, names: Collection[str]) -> Form | None:
    """The one that has all these fields and the fewest others, since a form for signing up has them too."""
    if not all(name.encode() in utf8 for name in names):
        return None
    fitting = (form for form in forms_in(utf8) if set(names) <= set(form.names))
    return min(fitting, key=lambda form: len(form.names), default=None)
