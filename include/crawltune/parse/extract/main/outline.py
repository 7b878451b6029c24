"""A page as its lines of text, and the nested boxes that hold them. Menus and what is hidden are not even entered."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawltune.parse.extract.main.roles import (
    PRICE,
    STOCK,
    Part,
    is_document,
    is_hidden,
    is_panel,
    is_skip_link,
    is_unseen,
    may_hold_price,
    part_of,
)
from crawltune.parse.formats.blocks import BLOCK_TAGS
from crawltune.parse.formats.html import whole_words

_SILENT = frozenset(("script", "style", "template", "noembed", "noframes", "title", "-comment"))  # they leave no mark
_UNREAD = frozenset(("svg", "iframe", "button", "select", "textarea", "video", "audio", "canvas", "object"))
_BOXES = frozenset(BLOCK_TAGS.split()) - _UNREAD - {"br"}
_STRESSED = frozenset(("em", "i", "small", "cite"))
_FRAME, _LIKE_FRAME = Part.FRAME, Part.LIKE_FRAME  # an enum's members are slow to look up
_MOST_MARKS = 8
_LONGEST_NAMES = 300  # characters
_LEAST_PROSE = 800  # characters in paragraphs. With fewer, a side bar could well outweigh the content


@dataclass(slots=True, eq=False)
class Box:
    """An element that holds the lines from `start` up to `end`."""

    tag: str
    part: Part
    node: LexborNode
    start: int
    end: int = 0
    names: str = ""  # its classes, id, role and `itemprop`

    def holds(self, line: int) -> bool:
        return self.start <= line < self.end


@dataclass(slots=True, eq=False)
class Line:
    """A paragraph, a heading, an item, a cell or a block of code."""

    text: str
    linked: int  # how many of its characters lie in links
    tag: str
    nodes: list[LexborNode]  # its pieces of text
    stressed: int = 0  # how many of its characters are in italics or small print
    marks: str = ""  # the tags and classes of its inline elements, and of images and controls since the line before


@dataclass
class Outline:
    lines: list[Line] = field(default_factory=list)
    boxes: list[Box] = field(default_factory=list)  # those with text, each after the ones in it; the body is the last
    unread: list[LexborNode] = field(default_factory=list)
    doubtful: list[LexborNode] = field(default_factory=list)  # those of them that a style or a name speaks against
    kind: str = ""  # of Open Graph, such as `article` or `product`
    title: str = ""  # as the page's head gives them
    description: str = ""
    stock: list[str] = field(default_factory=list)  # the keys of STOCK that its structured data names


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
    mains = [node for node in tree.tags("main")[:3] if "hidden" not in node.attrs]
    for node in tree.tags("h1")[:3] + mains + (tree.css("[itemprop=articleBody]") if is_marked else []):
        part = Part.LIKE_FRAME if node.tag == "h1" else Part.FRAME
        found |= {key: max(part, found.get(key, part)) for key in _upwards(node)}
    return found


def _has_price(node: LexborNode) -> bool:
    """One outside links, in a text that is short enough to be about it."""
    if len(text := node.text(strip=True, separator=" ")) > 400 or not PRICE.search(text):
        return False
    return not any(PRICE.search(link.text()) for link in node.css("a"))


@lru_cache(8192)
def _described(
    tag: str, classes: str | None, name: str | None, role: str | None, item: str | None
) -> tuple[Part, str, bool, bool]:
    """A box's part and names, and whether these mark it as content, and as a document."""
    part = part_of(tag, classes, name, role)
    names = f"{classes or ''} {name or ''} {role or ''} {item or ''}".strip()[:_LONGEST_NAMES]
    return part, names, Part.CONTENT <= part <= Part.MAIN, is_document(names)


class _Reader:
    """It visits every node, so it is written for speed."""

    def __init__(self, tree: LexborHTMLParser, holders: dict[int, Part], is_whole: bool) -> None:
        self.outline = Outline()
        self._is_whole = is_whole
        self._tree = tree
        self._holders = holders
        self._pieces: list[str] = []
        self._nodes: list[LexborNode] = []
        self._marks: list[str] = []
        self._linked = self._stressed = 0
        self._in_content = self._in_document = False

    @cached_property
    def _unfoldable(self) -> set[str]:
        """The ids of the elements that a control opens."""
        return {
            name for node in self._tree.css("[aria-controls]") for name in (node.attrs["aria-controls"] or "").split()
        }

    def _end_line(self, tag: str) -> None:
        text = "".join(self._pieces)
        text = text if text.isascii() else whole_words(text)
        if text := text.strip("\n").rstrip() if tag == "pre" else " ".join(text.split()):
            linked, marks = min(self._linked, len(text)), " ".join(self._marks[-_MOST_MARKS:])
            self.outline.lines.append(Line(text, linked, tag, self._nodes, self._stressed, marks))
        self._pieces, self._nodes, self._marks, self._linked, self._stressed = [], [], [], 0, 0

    def _is_shut(self, node: LexborNode, attributes: dict[str, str | None]) -> bool:
        """Hidden, with no way for a reader to open it. A page that a script reveals as a whole is not."""
        if not is_hidden(attributes) or self._holders.get(node.mem_id) == Part.FRAME:
            return False
        return not is_panel(attributes) and attributes.get("id") not in self._unfoldable

    def _is_unseen(self, inline: LexborNode, attributes: dict[str, str | None]) -> bool:
        if (classes := attributes.get("class")) and is_unseen(classes):
            return True
        if (attributes.get("href") or "")[:1] == "#" and is_skip_link(classes, inline.text()):
            return True
        return ("style" in attributes or "hidden" in attributes) and self._is_shut(inline, attributes)

    def _overruled(self, node: LexborNode, tag: str, part: Part, names: str) -> Part:
        """The part of what looks like a frame, given where it stands and what it holds."""
        if self._is_whole or part <= self._holders.get(node.mem_id, Part.UNKNOWN):
            return Part.UNKNOWN
        if self._in_content and ((tag == "header" and not names) or (may_hold_price(tag, names) and _has_price(node))):
            return Part.UNKNOWN
        return Part.LIKE_FRAME if tag == "aside" and self._in_document else part

    def read_box(self, node: LexborNode, tag: str, in_link: bool) -> None:
        lines = self.outline.lines
        get = (attributes := node.attributes).get
        part, names, is_content, is_written = _described(tag, get("class"), get("id"), get("role"), get("itemprop"))
        if part >= _LIKE_FRAME:
            part = self._overruled(node, tag, part, names)
        is_shut = ("style" in attributes or "hidden" in attributes) and self._is_shut(node, attributes)
        if is_shut or part is _FRAME:
            self.outline.unread.append(node)
            if is_shut or (tag == "div" and not get("role")):
                self.outline.doubtful.append(node)
            return
        start = len(lines)
        was_in_content, was_in_document = self._in_content, self._in_document
        self._in_content = was_in_content or is_content
        self._in_document = was_in_document or is_written
        self._read(node, tag, in_link, stressed=False)
        self._in_content, self._in_document = was_in_content, was_in_document
        if self._nodes:
            self._end_line(tag)
        if len(lines) > start:
            self.outline.boxes.append(Box(tag, part, node, start, len(lines), names))

    def _read_inline(self, node: LexborNode, tag: str, box: str, in_link: bool, stressed: bool) -> None:
        classes = (attributes := node.attributes).get("class")
        self._marks.append(f"{tag} {classes[:_LONGEST_NAMES]}" if classes else tag)
        if tag == "button":
            self._marks.append(node.text()[:30])  # "Add to cart", "Reply"
        if tag == "button" and self._in_content and _has_price(node):
            if self._nodes:
                self._end_line(box)
            self.read_box(node, "p", in_link)
        elif tag in _UNREAD or (attributes and self._is_unseen(node, attributes)):
            self.outline.unread.append(node)
        else:
            self._read(node, box, in_link or tag == "a", stressed or tag in _STRESSED)

    def _read(self, element: LexborNode, box: str, in_link: bool, stressed: bool) -> None:
        for node in element.iter(include_text=True):
            if (tag := node.tag or "") == "-text":
                if not (text := node.text_content or "").isspace():
                    self._nodes.append(node)
                    self._pieces.append(text)
                    if in_link:
                        self._linked += len(text.strip()) + 1
                    if stressed:
                        self._stressed += len(text)
                elif self._nodes or box == "pre":
                    self._pieces.append(text)
            elif tag in _BOXES:
                if self._nodes:
                    self._end_line(box)
                self.read_box(node, tag, in_link)
            elif tag == "br":
                self._pieces.append("\n")
            elif tag in _SILENT:
                self.outline.unread.append(node)
            else:
                self._read_inline(node, tag, box, in_link, stressed)


def _read(tree: LexborHTMLParser, node: LexborNode, holders: dict[int, Part], *, is_whole: bool = False) -> Outline:
    reader = _Reader(tree, holders | {node.mem_id: Part.FRAME}, is_whole)
    reader.read_box(node, "body", in_link=False)
    return reader.outline


def _plain_size(outline: Outline) -> int:
    return sum(len(line.text) - line.linked for line in outline.lines if len(line.text) > 60)


def _hidden_content(tree: LexborHTMLParser, outline: Outline) -> LexborNode | None:
    """Where a page says little, a misleading name or style may have hidden it all."""
    if (size := _plain_size(outline)) >= _LEAST_PROSE:
        return None
    lacks_heading = all(line.tag != "h1" for line in outline.lines)
    for node in outline.doubtful:
        least = 2 * size + 60 if lacks_heading and node.css_first("h1") else max(2 * _LEAST_PROSE, 5 * size)
        if len(node.text()) > least and _plain_size(_read(tree, node, {})) > least:
            return node
    return None


def _meta(head: LexborNode, selector: str) -> str:
    node = head.css_first(selector)
    return " ".join((node.attrs.get("content") or node.text())[:_LONGEST_NAMES].split()) if node else ""


def outline_of(tree: LexborHTMLParser, source: bytes, *, is_whole: bool = False) -> Outline:
    """With `is_whole`, menus are read too. Raises RecursionError if elements nest too deeply."""
    if not (body := tree.body):
        return Outline()
    if is_whole:
        return _read(tree, body, {}, is_whole=True)
    holders = _holders(tree, b"articleBody" in source)
    outline = _read(tree, body, holders)
    if (node := _hidden_content(tree, outline)) is not None:
        outline = _read(tree, body, holders | {node.mem_id: Part.FRAME})
    outline.stock = [name for name in STOCK if name.encode() in source]
    if head := tree.head:
        outline.title, outline.kind = _meta(head, "title"), _meta(head, "meta[property='og:type']")
        outline.description = _meta(head, "meta[name=description], meta[property='og:description']")
    return outline
