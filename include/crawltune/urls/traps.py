"""Link traps that show in one URL: a part that a site has added over and over."""

from __future__ import annotations

import re
from collections import Counter

_WRAPPER = re.compile(r"[?&]([\w.-]+)=(?:https?:|/|(?=[\w./-]+\?))")
_ENCODED_AGAIN = re.compile(r"%(?:25)*(2F|3F|3D|3A|26)")


def repeated_part(url: str, most: int) -> str | None:
    """A path segment or query parameter of a normalised URL that occurs more than `most` times.

    Numbers may occur twice as often, since dates and map tiles repeat them.
    """
    if url.count("/") + url.count("&") < most + 3:
        return None
    path, _, query = url.partition("?")
    for parts in (path.split("/")[3:], query.split("&")):
        if len(parts) - len(set(parts)) >= most:
            for part, count in Counter(parts).items():
                if count > (2 * most if part.isdigit() or not part else most):
                    return part
    return None


def nested_parameter(url: str) -> str | None:
    """The name of a parameter that wraps an address which has it too, or wraps two more: `?next=/login?next=/`."""
    query = url.partition("?")[2]
    if "%3F" not in query and "%253F" not in query and "?" not in query:
        return None
    for part in query.split("&"):
        names = _WRAPPER.findall("&" + _ENCODED_AGAIN.sub(lambda found: chr(int(found[1], 16)), part))
        if len(names) > 2 or len(names) > len(set(names)):
            return str(names[0])
    return None
