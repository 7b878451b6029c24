"""Text above or below the line. Joined to its neighbours it would say something else: 2 to the 64th is not 264."""

from __future__ import annotations

import re

from selectolax.lexbor import LexborNode

from crawltune.parse.extract.main.markup.census import Page
from crawltune.parse.extract.main.markup.edits import ancestors, fill, prepend, remove, text_beside, value, words

_RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_LONGEST = 30  # characters. More is small print
_ENDING = re.compile(r"st|nd|rd|th|ers?|res?|ère|[eè]me|nde|lle|me|[ºª]|tm|sm|mc|md", re.IGNORECASE)
_SHORT_ENDING = re.compile(r"[eoa]s?")  # of an ordinal in a Romance language, and else a variable
_ROMANCE = ("fr", "es", "it", "pt", "ca", "gl", "nl")
_MARK = re.compile(r"\d{1,3}(?:\s?[,\u2013-]\s?\d{1,3})*|[a-z]")
_CLAUSE = re.compile(r"[.,;:!?%\"\u201d\u2019\u3002]\Z")
_WORD = re.compile(r"(?:[^\W\d_]{4}|[A-Z]{2})\Z")
_UNIT = re.compile(r"(?:inch|mile|foot|feet|yard|met(?:er|re)|second|sinh|cosh|tanh|radius)e?s?\Z", re.IGNORECASE)
_WHOLE_PRICE = re.compile(r"[$€£]\s?[\d,]*\d\Z")
_SIMPLE = re.compile(r"[-+\u2212\u2013]?(?:\d+(?:\.\d+)?|[^\W\d_]+)|\d*[-+\u2212]|\(.*\)")
_NOTE = re.compile(r"ref|note|cite|\bfn", re.IGNORECASE)


def _grouped(sign: str, text: str, after: str) -> str:
    return sign + (text if _SIMPLE.fullmatch(text) and not after[:1].isalnum() else f"({text})")


def _ends_price(before: str, after: str) -> bool:
    """After a 10 it may well be a power."""
    return bool(re.search(r"\d(?<!\b10)\Z", before) and re.match(r"\s?[€£]", after))


def raised_text(text: str, before: str, after: str, language: str, has_notes: bool) -> str:
    """For a `sup` that is no link. Where it could be a power or a note's mark, its digits stay raised."""
    if _ENDING.fullmatch(text) or (language.startswith(_ROMANCE) and _SHORT_ENDING.fullmatch(text)):
        return text
    if text.isdecimal() and (not before[-1:].strip() or after.startswith(("/", "\u2044"))):
        return text.translate(_RAISED)  # an isotope, a verse's number or a fraction
    if len(text) == 2 and text.isdecimal() and (_WHOLE_PRICE.search(before) or _ends_price(before, after)):
        return "." + text
    if len(text) == 2 and text.isdecimal() and re.search(r"\d[.,]\Z", before) and re.search("[$€£]", before + after):
        return text
    if _MARK.fullmatch(text) and (_CLAUSE.search(before) or (text == "1" and not before[-1:].isdecimal())):
        return f"[{text}]"
    if _MARK.fullmatch(text) and text[0].isdecimal() and _WORD.search(before) and not _UNIT.search(before):
        return (
            text.translate(_RAISED) if before[-1].isupper() or (text in ("2", "3") and not has_notes) else f"[{text}]"
        )
    if text == "+" and _WORD.search(before) and not before[-2:].isupper():
        return text
    if not before[-1:].strip() or not re.search(r"^[-+\u2212]$|^[^\[.,$€£]*[^\W_]", text):
        return text
    return _grouped("^", text, after)


def _is_note(node: LexborNode) -> bool:
    links = (*node.css("a"), *(above for above in ancestors(node, 1) if above.tag == "a"))
    is_whole = (link for link in links if len(words(link)) <= len(words(node)))
    return bool(_NOTE.search(f"{value(node, 'class')} {node.id or ''}")) or any(
        "#" in value(link, "href") or words(link).isdecimal() for link in is_whole
    )


def _before(node: LexborNode) -> str:
    """A currency's sign often has an element of its own."""
    text = text_beside(node, "prev")
    return text_beside(node.prev, "prev")[-2:] + text if text.isdecimal() and node.prev else text[-40:]


def follows_whole_price(node: LexborNode) -> bool:
    return bool(_WHOLE_PRICE.search(_before(node)))


def spell_out(page: Page) -> None:
    if not page.tags("sup", "sub"):
        return
    tree = page.tree
    language = value(tree.root, "lang").lower() if tree.root else ""
    has_notes = any(words(node) == "1" for node in page.tags("sup"))  # seldom is that a power
    for node in tree.css("sup, sub")[::-1]:  # inner ones first
        if not (text := words(node)):
            continue
        after = text_beside(node, "next")[:3]
        if len(text) > _LONGEST:
            prepend(node, " ")
            node.insert_child(" ")
        elif node.tag == "sub":
            if _before(node)[-1:].strip() and any(map(str.isalnum, text)) and text[0] != "/":
                fill(node, text.translate(_LOWERED) if text.isdecimal() else _grouped("_", text, after))
        elif not _is_note(node):
            if (new := raised_text(text, _before(node), after, language, has_notes)) != text:
                fill(node, new + " " * node.text()[-1].isspace())
        elif text[0].isalnum():
            links = node.css("a")
            holder = links[0] if len(links) == 1 and words(links[0]) == text else node
            prepend(holder, "[")
            holder.insert_child("]")


def drop_readings(page: Page) -> None:
    """Ruby, which would cut the words that it stands above."""
    for node in page.tree.css("rt, rp, rtc") if page.tags("ruby") else ():
        remove(node)
