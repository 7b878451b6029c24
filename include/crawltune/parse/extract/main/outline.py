"""A page as its lines of text, and the nested boxes that hold them. Menus and the like are not even entered."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawltune.parse.extract.main.roles import PRICE, Part, is_unseen, may_hold_price, part_of
from crawltune.parse.formats.blocks import BLOCK_TAGS
from crawltune.parse.formats.html import whole_words

# fmt: off
_UNREAD = frozenset((
    "script", "style", "template", "svg", "iframe", "noembed", "noframes", "title", "button", "select", "textarea",
    "video", "audio", "canvas", "object", "-comment",
))
# fmt: on
_BOXES = frozenset(BLOCK_TAGS.split()) - _UNREAD - {"br"}
_SKIPPED = Part.LIKE_FRAME
_LEAST_PROSE = 800  # characters in paragraphs. With fewer, a side bar could well outweigh the content


@dataclass(slots=True, eq=False)
class Box:
    """An element that holds the lines from `start` up to `end`."""

    tag: str
    part: Part
    node: LexborNode
    start: int
    end: int = 0

    def holds(self, line: int) -> bool:
        return self.start <= line < self.end


@dataclass(slots=True, eq=False)
class Line:
    """A paragraph, a heading, an item, a cell or a block of code."""

    text: str
    linked: int  # how many of its characters lie in links
    tag: str
    nodes: list[LexborNode]  # its pieces of text


@dataclass
class Outline:
    lines: list[Line] = field(default_factory=list)
    boxes: list[Box] = field(default_factory=list)  # those with text, each after the ones in it; the body is the last
    unread: list[LexborNode] = field(default_factory=list)
    doubtful: list[LexborNode] = field(default_factory=list)  # those of them that only a name speaks against


def _upwards(node: LexborNode | None) -> Iterator[int]:
    while node is not None:
        yield node.mem_id
        node = node.parent


def _holders(tree: LexborHTMLParser, is_marked: bool) -> dict[int, Part]:
    """Elements that hold the content whatever they are called, each with the highest part that this overrules."""
    sizes = Counter[int]()
    parents = {}
    for paragraph in tree.tags("p"):
        if (size := len(paragraph.text(strip=True))) > 60 and (parent := paragraph.parent) is not None:
            sizes[key := parent.mem_id] += size
            parents[key] = parent
    shares = Counter[int]()
    for key, parent in parents.items():
        for above in _upwards(parent):
            shares[above] += sizes[key]
    least = max(_LEAST_PROSE, sizes.total() / 2)
    found = {key: Part.LIKE_FRAME for key, size in shares.items() if size > least}
    for node in tree.tags("h1")[:3] + tree.tags("main")[:3] + (tree.css("[itemprop=articleBody]") if is_marked else []):
        part = Part.LIKE_FRAME if node.tag == "h1" else Part.FRAME
        found |= {key: max(part, found.get(key, part)) for key in _upwards(node)}
    return found


def _has_price(node: LexborNode) -> bool:
    """One outside links, in a text that is short enough to be about it."""
    if len(text := node.text(strip=True, separator=" ")) > 400 or not PRICE.search(text):
        return False
    return not any(PRICE.search(link.text()) for link in node.css("a"))


def _belongs(node: LexborNode, tag: str) -> bool:
    """Whether what looks like a frame is a part of the content that it stands in."""
    names = f"{node.attrs.get('class') or ''} {node.id or ''}"
    if tag == "header" and not names.strip():
        return True
    return may_hold_price(tag, names) and _has_price(node)


class _Reader:
    """It visits every node, so it is written for speed."""

    def __init__(self, holders: dict[int, Part]) -> None:
        self.outline = Outline()
        self._holders = holders
        self._pieces: list[str] = []
        self._nodes: list[LexborNode] = []
        self._linked = 0
        self._in_content = False

    def _end_line(self, tag: str) -> None:
        text = "".join(self._pieces)
        text = text if text.isascii() else whole_words(text)
        if text := text.strip("\n").rstrip() if tag == "pre" else " ".join(text.split()):
            self.outline.lines.append(Line(text, min(self._linked, len(text)), tag, self._nodes))
        self._pieces, self._nodes, self._linked = [], [], 0

    def read_box(self, node: LexborNode, tag: str, part: Part, in_link: bool) -> None:
        lines = self.outline.lines
        if part >= _SKIPPED:
            if part > self._holders.get(node.mem_id, Part.UNKNOWN) and not (self._in_content and _belongs(node, tag)):
                self.outline.unread.append(node)
                self.outline.doubtful += [node] * (part == _SKIPPED)
                return
            part = Part.UNKNOWN
        start = len(lines)
        was_in_content = self._in_content
        self._in_content = was_in_content or Part.CONTENT <= part <= Part.MAIN
        self._read(node, tag, in_link)
        self._in_content = was_in_content
        if self._nodes:
            self._end_line(tag)
        if len(lines) > start:
            self.outline.boxes.append(Box(tag, part, node, start, len(lines)))

    def _read(self, element: LexborNode, box: str, in_link: bool) -> None:
        for node in element.iter(include_text=True):
            if (tag := node.tag or "") == "-text":
                if not (text := node.text_content or "").isspace():
                    self._nodes.append(node)
                    self._pieces.append(text)
                    if in_link:
                        self._linked += len(text.strip()) + 1
                elif self._nodes or box == "pre":
                    self._pieces.append(text)
            elif tag in _BOXES:
                if self._nodes:
                    self._end_line(box)
                get = node.attributes.get
                self.read_box(node, tag, part_of(tag, get("class"), get("id"), get("role"), get("style")), in_link)
            elif tag == "br":
                self._pieces.append("\n")
            elif tag == "button" and self._in_content and _has_price(node):
                self.read_box(node, "p", Part.UNKNOWN, in_link)
            elif tag in _UNREAD or ((classes := node.attrs.get("class")) and is_unseen(classes)):
                self.outline.unread.append(node)
            else:
                self._read(node, box, in_link or tag == "a")


def _read(body: LexborNode, holders: dict[int, Part]) -> Outline:
    reader = _Reader(holders)
    reader.read_box(body, "body", Part.UNKNOWN, in_link=False)
    return reader.outline


def _plain_size(outline: Outline) -> int:
    return sum(len(line.text) - line.linked for line in outline.lines if len(line.text) > 60)


def outline_of(tree: LexborHTMLParser, source: bytes) -> Outline:
    """Raises RecursionError if elements nest too deeply."""
    if not (body := tree.body):
        return Outline()
    holders = _holders(tree, b"articleBody" in source)
    outline = _read(body, holders)
    if (size := _plain_size(outline)) < _LEAST_PROSE:  # a misleading name may have hidden it all
        least = max(2 * _LEAST_PROSE, 5 * size)
        hidden = (node for node in outline.doubtful if _plain_size(_read(node, {})) > least)
        if (node := next(hidden, None)) is not None:
            return _read(body, holders | {node.mem_id: _SKIPPED})
    return outline
