"""Nutch's two rule files: regex-urlfilter.txt and regex-normalize.xml."""

from __future__ import annotations

from dataclasses import dataclass
from xml.parsers import expat

import regex

from crawltune.errors import BadInputError
from crawltune.urls.javaregex import compile_java, java_replacement

MATCH_SECONDS = 0.5  # a rule that backtracks for longer raises TimeoutError


@dataclass(frozen=True)
class FilterRule:
    accept: bool
    pattern: regex.Pattern[str]
    site: str  # the host or domain that the rule is limited to, if any
    place: str

    def matches(self, url: str, host: str) -> bool:
        if self.site and host != self.site and not host.endswith("." + self.site):
            return False
        return self.pattern.search(url, timeout=MATCH_SECONDS) is not None


@dataclass(frozen=True)
class RewriteRule:
    pattern: regex.Pattern[str]
    parts: list[str | tuple[int | str]]
    place: str

    def apply(self, url: str) -> str:
        return self.pattern.sub(self._replacement, url, timeout=MATCH_SECONDS)

    def _replacement(self, match: regex.Match[str]) -> str:
        return "".join(part if isinstance(part, str) else match[part[0]] or "" for part in self.parts)


def parse_filter(text: str, name: str) -> list[FilterRule]:
    rules = []
    site = ""
    for number, raw in enumerate(text.split("\n"), 1):
        # Nutch silently skips an indented rule, and keeps trailing spaces that no normalised URL can match.
        line = raw.strip()
        place = f"{name} line {number}"
        if not line or line[0] == "#":
            continue
        if line[0] in "<>":
            site = line[1:].strip().lower() if line[0] == ">" else ""
        elif line[0] in "+-":
            try:
                rules.append(FilterRule(line[0] == "+", compile_java(line[1:]), site, f"{place} ({line})"))
            except ValueError as error:
                raise BadInputError(f"{place}: cannot use the pattern {line[1:]}: {error}.") from None
        else:
            raise BadInputError(f"{place}: a rule starts with + or -, not {line[0]!r}.")
    return rules


def parse_rewrites(text: str, name: str) -> list[RewriteRule]:
    parser = expat.ParserCreate()
    found: list[tuple[str, dict[str, str]]] = []
    path: list[str] = []

    def start(tag: str, _: object) -> None:
        if not path and tag != "regex-normalize":
            raise BadInputError(f"{name}: the root element must be <regex-normalize>, not <{tag}>.")
        path.append(tag)
        if path[1:] == ["regex"]:
            found.append((f"{name} line {parser.CurrentLineNumber}", {}))

    def characters(data: str) -> None:
        if len(path) == 3 and path[1] == "regex":
            found[-1][1][path[2]] = found[-1][1].get(path[2], "") + data

    parser.StartElementHandler = start
    parser.CharacterDataHandler = characters
    parser.EndElementHandler = lambda _: path.pop()
    try:
        parser.Parse(text.strip(), True)
    except expat.ExpatError as error:
        raise BadInputError(f"{name} is not valid XML: {error}.") from None
    return [_rewrite(fields, place) for place, fields in found]


def _rewrite(fields: dict[str, str], place: str) -> RewriteRule:
    if not fields.get("pattern", "").strip():
        raise BadInputError(f"{place}: this <regex> has no <pattern>.")
    try:
        pattern = compile_java(fields["pattern"].strip())
        return RewriteRule(pattern, java_replacement(fields.get("substitution", "").strip(), pattern), place)
    except ValueError as error:
        raise BadInputError(f"{place}: cannot use this rule: {error}.") from None
