"""Link traps: a relative link, or a parameter, that a site adds to its own URLs over and over."""

from __future__ import annotations

from collections import Counter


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
