"""Compiles patterns written for Java, as Nutch's rule files hold them, so that they mean the same here.

They need `regex`: Arrow's RE2 lacks the back-references of Nutch's stock filter, and `re` has no time limit.
"""

from __future__ import annotations

import regex

_SAME = frozenset("AbBdDsSwWtnrfaGRX0123456789")
_ESCAPES = {"z": r"\Z", "Z": r"(?=\n?\Z)", "e": r"\x1b", "h": r"[ \t]", "H": r"[^ \t]"}
_POSIX = {"Lower", "Upper", "ASCII", "Alpha", "Digit", "Alnum", "Punct", "Graph", "Print", "Blank", "Cntrl"}
_POSIX |= {"XDigit", "Space"}
_TOKEN = regex.compile(
    r"\\Q(?P<quoted>.*?)(?:\\E|\Z)"
    r"|\\(?P<sign>[pP])\{(?P<property>[^}]*)\}"
    r"|\\x\{(?P<hex>[0-9A-Fa-f]+)\}"
    r"|\\k<(?P<name>\w+)>"
    r"|(?P<same>\\x[0-9A-Fa-f]{2}|\\u[0-9A-Fa-f]{4})"
    r"|\\(?P<escape>.)"
    r"|.",
    regex.DOTALL,
)


def _escape(token: regex.Match[str]) -> str:
    if token["quoted"] is not None:
        return regex.escape(token["quoted"], special_only=False)
    if token["property"] in _POSIX:
        return f"[{'^' if token['sign'] == 'P' else ''}[:{token['property'].lower()}:]]"
    if token["hex"]:
        return f"\\U{int(token['hex'], 16):08x}"
    if token["name"]:
        return f"(?P={token['name']})"
    letter = token["escape"]
    if token["same"] or (letter and (letter in _SAME or not letter.isalnum())):
        return token[0]
    if letter in _ESCAPES:
        return _ESCAPES[letter]
    raise ValueError(f"{token[0]} is not supported")


def compile_java(pattern: str) -> regex.Pattern[str]:
    """Raises ValueError for a pattern that is wrong, or whose meaning cannot be kept."""
    parts: list[str] = []
    depth = 0
    for token in _TOKEN.finditer(pattern):
        text = token[0]
        if len(text) > 1:
            text = _escape(token)
        elif text in "[]":
            depth = max(0, depth + (1 if text == "[" else -1))
        elif depth and (text in "|~:" or (text == "-" and parts[-1] == "-")):
            text = "\\" + text  # plain characters in Java's classes, but operators in these
        parts.append(text)
    try:
        # Version 1 has Java's nested classes, and its flags last to the end of their group.
        return regex.compile("".join(parts), regex.VERSION1 | regex.ASCII)
    except regex.error as error:
        raise ValueError(error.msg) from None  # type: ignore[attr-defined]
    except RecursionError:
        raise ValueError("its groups are nested too deeply") from None


def java_replacement(text: str, pattern: regex.Pattern[str]) -> list[str | tuple[int | str]]:
    """A replacement as its parts: text, and groups in tuples of one."""
    parts: list[str | tuple[int | str]] = []
    position = 0
    while position < len(text):
        token = regex.match(r"\\(.)|\$\{(\w+)\}|\$(\d+)|([^\\$]+)", text, regex.DOTALL, pos=position)
        if not token:
            raise ValueError(f"a stray {text[position]} in the substitution")
        position = token.end()
        if digits := token[3]:
            # Java reads as many digits as still name a group.
            while len(digits) > 1 and int(digits) > pattern.groups:
                digits = digits[:-1]
                position = position - 1
            if int(digits) > pattern.groups:
                raise ValueError(f"the pattern has no group {digits}")
            parts.append((int(digits),))
        elif token[2]:
            if token[2] not in pattern.groupindex:
                raise ValueError(f"the pattern has no group {token[2]}")
            parts.append((token[2],))
        else:
            parts.append(token[1] or token[4])
    return parts
