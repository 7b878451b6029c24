"""The links that a response's headers add to its document."""

from __future__ import annotations

import re

from crawltune.model.document import Document
from crawltune.parse.formats.html import add_relation, refresh_target

_ITEM = re.compile(r"""<([^<>]*+)>((?:"[^"]*+"|[^,<"])*+)""")
_PARAMETER = re.compile(r""";\s*+([\w*-]++)\s*+=\s*+(?:"([^"]*+)"|([^;\s]*+))""")


def add_header_links(document: Document, headers: list[tuple[str, str]]) -> None:
    """A canonical link here wins over the page's own."""
    own = document.canonical
    document.canonical = None
    for name, value in headers:
        if name == "refresh" and (href := refresh_target(value)):
            document.links.append((href, ""))
        for href, rest in _ITEM.findall(value) if name == "link" else ():  # RFC 8288
            parameters = {key.lower(): quoted or bare for key, quoted, bare in reversed(_PARAMETER.findall(rest))}
            add_relation(document, (parameters | {"href": href}).get)
    document.canonical = document.canonical or own
