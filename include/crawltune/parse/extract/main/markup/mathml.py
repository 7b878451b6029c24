"""MathML as TeX. MathJax 3 draws formulas with elements that are named after MathML's, so those are read too."""

from __future__ import annotations

import re
import unicodedata

from selectolax.lexbor import LexborNode

from crawltune.parse.extract.main.markup.edits import children, value, words

_FORMS = {
    "mfrac": r"\frac{{{0}}}{{{1}}}",
    "mroot": r"\sqrt[{1}]{{{0}}}",
    "munder": r"\underset{{{1}}}{{{0}}}",
    "mover": r"\overset{{{1}}}{{{0}}}",
    "munderover": r"\overset{{{1}}}{{{0}}}",  # drawn, with what is under it in its base
}
_SCRIPTS = {"msup": "^", "msub": "_", "msubsup": "_^", "munderover": "_^"}
_SILENT = frozenset(("annotation", "annotation-xml", "mphantom", "defs", "surd"))
_TOKENS = frozenset(("mi", "mn", "mo", "mtext", "ms"))
_SPECIAL = {ord(each): "\\" + each for each in "{}%$#&_"} | dict.fromkeys(range(0x2061, 0x2065))  # those are unseen
_GLYPH = re.compile(r"(?:mjx-c)?([0-9A-F]{2,5})\b")
_UNIT = re.compile(r"\d+|.|\\?[^\W\d]+|\(.*\)")


def _name(node: LexborNode) -> str:
    return value(node, "data-mml-node") or (node.tag or "").removeprefix("mjx-").removeprefix("m:")


def _token(node: LexborNode) -> str:
    if not (text := words(node)):
        found = (_GLYPH.search(value(each, "data-c") or value(each, "class")) for each in node.css("mjx-c, [data-c]"))
        text = unicodedata.normalize("NFKC", "".join(chr(int(code[1], 16)) for code in found if code))
    return text.encode(errors="ignore").decode().translate(_SPECIAL)


def _height(node: LexborNode) -> float:
    found = re.search(r"translate\([^,)]*,\s*(-?\d+)", value(node, "transform"))
    return int(found[1]) if found else 0


def _parts(node: LexborNode, name: str) -> list[LexborNode]:
    """In the order of MathML. A drawing has them in the order in which they are placed."""
    parts = [part for part in children(node) if part.tag not in ("rect", "mjx-spacer")]
    if node.tag == "g":
        if name in ("msqrt", "mroot"):
            return parts[:-1]  # the last is the sign
        return parts[:1] + sorted(parts[1:], key=_height) if name in _SCRIPTS else parts
    if node.tag == "mjx-mfrac":
        return [each for each in node.css("mjx-num, mjx-den") if _fraction_of(each) == node.mem_id]
    if len(parts) == 2 and parts[1].tag == "mjx-script" and len(scripts := _parts(parts[1], "")) == 2:
        return [parts[0], *scripts[::-1]] if name in ("msubsup", "munderover") else parts
    return parts[::-1] if parts and parts[0].tag in ("mjx-over", "mjx-root") else parts


def _fraction_of(part: LexborNode) -> int:
    node = part.parent
    while node is not None and node.tag != "mjx-mfrac":
        node = node.parent
    return 0 if node is None else node.mem_id


def tex_of(node: LexborNode) -> str:
    if (name := _name(node)) in _SILENT:
        return ""
    if name in _TOKENS:
        text = _token(node)
        return rf"\text{{ {text} }}" if name == "mtext" and text else f" {text} " if text[1:].isalpha() else text
    parts = [tex_of(part) for part in _parts(node, name)]
    if name in _SCRIPTS and len(parts) == len(marks := _SCRIPTS[name]) + 1:
        base = parts[0].strip()
        scripts = (f"{mark}{{{part.strip()}}}" for mark, part in zip(marks, parts[1:], strict=True))
        return (base if _UNIT.fullmatch(base) else f"{{{base}}}") + "".join(scripts)
    if name in _FORMS and len(parts) == 2:
        has_no_bar = name == "mfrac" and value(node, "linethickness").rstrip("ptxem") == "0"
        return (r"{{{0} \atop {1}}}" if has_no_bar else _FORMS[name]).format(*parts)
    if name == "msqrt":
        return rf"\sqrt{{{''.join(parts)}}}"
    if name == "mtable":
        return r"\begin{matrix}" + r" \\ ".join(parts) + r"\end{matrix}"
    if name == "mfenced":
        return f"{node.attrs.get('open', '(') or ''}{','.join(parts)}{node.attrs.get('close', ')') or ''}"
    return (" & " if name == "mtr" else "").join(parts) if parts else words(node)


def _stack(node: LexborNode) -> list[str]:
    """What KaTeX has drawn above each other, from the bottom up."""
    stack = node.css_first(".vlist")
    return [tex for part in (children(stack) if stack else ()) if (tex := tex_of_katex(part))]


def tex_of_katex(node: LexborNode) -> str:
    """For a drawing that comes without its source."""
    classes = value(node, "class").split()
    if "mfrac" in classes and len(parts := _stack(node)) == 2:
        return _FORMS["mfrac"].format(*parts[::-1])
    if "msupsub" in classes and len(parts := _stack(node)) in (1, 2):
        marks = "_^" if "vlist-t2" in value(children(node)[0], "class") or len(parts) == 2 else "^"
        return "".join(f"{mark}{{{part}}}" for mark, part in zip(marks, parts, strict=False))
    if not (inner := children(node)):
        return words(node).replace("\u200b", "").translate(_SPECIAL)
    parts = [tex_of_katex(child) for child in inner]
    if "sqrt" in classes:
        return _FORMS["mroot"].format(parts[1], parts[0]) if len(parts) == 2 else rf"\sqrt{{{''.join(parts)}}}"
    own = node.text(deep=False).strip().replace("\u200b", "")
    return own + (" " if "vlist" in classes else "").join(parts).strip()
