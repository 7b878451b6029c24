"""Some lines of a page as Markdown.

It is written here, from the tree, because it must have the very words of the main text. A converter library reads
the HTML anew, by its own ideas of what is hidden, where a block ends and what a table is, and escapes all or nothing.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

from selectolax.lexbor import LexborNode

from crawltune.parse.extract.main.addresses import absolute, image_address
from crawltune.parse.extract.main.inline import Kind, Piece, Style, fence_for, in_brackets, inline_markdown
from crawltune.parse.extract.main.markup.code import language_of
from crawltune.parse.extract.main.markup.edits import BLOCKS, FORMULA, STRUCK_FROM, STRUCK_TO, children, sibling, value
from crawltune.parse.extract.main.markup.formulas import harmless
from crawltune.parse.extract.main.nesting import defined, list_of, quoted, table_of
from crawltune.parse.extract.main.outline import Box, Outline
from crawltune.parse.extract.main.tables import Cell, Grid, grids_of, within
from crawltune.parse.extract.main.texts import texts_of
from crawltune.parse.formats.html import whole_words
from crawltune.parse.formats.plain import plain_markdown, with_safe_starts

_HEADINGS = {f"h{level}": "#" * level for level in range(1, 7)}
_CODE = frozenset(("code", "kbd", "samp", "tt", "pre"))
_STRONG = frozenset(("b", "strong", "dt", "summary"))
_WRAPPERS = frozenset(
    ("div", "section", "article", "main", "figure", "tr", "ul", "ol", "blockquote", "pre", *_HEADINGS)
)
_DEEPEST = 8  # lists and quotations in each other. Parsers give up on many more


class _Writer:
    def __init__(self, outline: Outline, numbers: list[int], base: str) -> None:
        self._lines, self._numbers, self._base = outline.lines, numbers, base
        self._chosen = set(numbers)
        self._line_of = {node.mem_id: number for number, line in enumerate(outline.lines) for node in line.nodes}
        self._boxes = {box.node.mem_id: box for box in outline.boxes}
        self._unread = {node.mem_id for node in outline.unread}
        self._grids = grids_of(outline, numbers)
        self._blocks: list[str] = []
        self._pieces: list[Piece] = []
        self._last = -1  # the line that was passed last
        self._own: int | None = None  # the line that the pieces belong to
        self._depth = 0
        self._is_flat = self._is_struck = False

    def blocks_of(self, root: Box) -> list[str]:
        self._last = root.start - 1
        self._block(root.node, "div" if root.tag in ("li", "dd") else root.tag, Style())
        return self._blocks

    def _is_near(self, before: int, after: int) -> bool:
        return before in self._chosen or after in self._chosen

    def _end(self) -> None:
        """Ends a paragraph, or in a heading or a cell a part of it."""
        if not self._pieces:
            return
        is_wanted = self._is_near(self._last, self._last + 1) if self._own is None else self._own in self._chosen
        if is_wanted:
            text = inline_markdown(self._pieces, " <br> " if self._is_flat else "  \n")
            self._blocks += [text if self._is_flat else with_safe_starts(text)] if text else []
        self._pieces, self._own, self._is_struck = [], None, False

    def _text(self, node: LexborNode, style: Style, kind: Kind) -> None:
        text = whole_words(node.text_content or "")
        if (number := self._line_of.get(node.mem_id)) is None:
            self._pieces += [(kind, " ", style)] if text.isspace() and self._pieces else []
            return
        if self._own not in (None, number):
            self._end()
        self._own = self._last = number
        text = harmless(text) if kind is Kind.MARKUP else text
        self._pieces.append((kind, text, style._replace(struck=True) if self._is_struck else style))

    def _image(self, node: LexborNode, style: Style) -> None:
        is_hidden = "hidden" in node.attrs or re.search(r"display\s*:\s*none", value(node, "style"))
        if not is_hidden and (address := image_address(node, self._base)):
            description = in_brackets(" ".join(value(node, "alt").split()))
            self._pieces.append((Kind.MARKUP, f"![{description}]({address})", style))

    def _read(self, parent: LexborNode, style: Style, kind: Kind) -> None:
        for node in parent.iter(include_text=True):
            if (tag := node.tag or "") == "-text":
                self._text(node, style, kind)
            elif node.mem_id in self._unread or not node.is_element_node:
                continue
            elif tag in BLOCKS:
                self._block(node, tag, style)
            elif tag == "br":
                self._pieces.append((Kind.BREAK, "", style))
            elif tag == "img":
                self._image(node, style)
            elif tag in (STRUCK_FROM, STRUCK_TO):
                self._is_struck = tag == STRUCK_FROM
            elif tag == "a":
                self._read(node, style._replace(link=absolute(value(node, "href"), self._base)), kind)
            elif tag in _STRONG:
                self._read(node, style._replace(strong=True), kind)
            elif tag in ("i", "em", "var"):
                self._read(node, style._replace(stressed=True), kind)
            else:
                self._read(node, style, Kind.CODE if tag in _CODE else Kind.MARKUP if tag == FORMULA else kind)

    def _inside(self, node: LexborNode, style: Style, *, is_flat: bool = False) -> list[str]:
        outer = self._blocks, self._is_flat, self._depth
        self._blocks, self._is_flat, self._depth = [], self._is_flat or is_flat, self._depth + 1
        self._read(node, style, Kind.TEXT)
        self._end()
        found = self._blocks
        self._blocks, self._is_flat, self._depth = outer
        return found

    def _is_passed_over(self, node: LexborNode) -> bool:
        """A figure beside the chosen lines keeps its image, even if its caption was not chosen."""
        if (box := self._boxes.get(node.mem_id)) is None or within(self._numbers, box):
            return node.mem_id in self._unread
        if box.tag == "figure" and self._is_near(box.start - 1, box.end):
            self._last = box.start - 1 if box.start - 1 in self._chosen else box.end - 1
            for image in node.css("img"):
                self._image(image, Style())
            self._end()
        self._last = box.end - 1
        return True

    def _block(self, node: LexborNode, tag: str, style: Style) -> None:
        self._end()
        if self._is_passed_over(node):
            return
        if self._is_flat or not self._shaped(node, tag, style):
            style = style._replace(strong=True) if tag in _STRONG else style
            self._read(node, style, Kind.CODE if tag == "pre" else Kind.TEXT)
            self._end()

    def _shaped(self, node: LexborNode, tag: str, style: Style) -> bool:
        """Writes an element that is more than its paragraphs."""
        box = self._boxes.get(node.mem_id)
        if tag == "hr":
            self._blocks += ["***"] * (self._last in self._chosen and self._last + 1 in self._chosen)
        elif box is None:
            return False
        elif tag == "pre":
            code = "\n".join(self._lines[number].text for number in within(self._numbers, box))
            self._blocks.append(f"{(fence := fence_for(code, 3))}{language_of(node)}\n{code}\n{fence}")
            self._last = box.end - 1
        elif tag in _HEADINGS and node.css_first("table, pre, ul, ol") is None:
            text = " ".join(self._inside(node, style, is_flat=True)).replace(" <br> ", " ")
            self._blocks.append(f"{_HEADINGS[tag]} " + re.sub(r"(?<!\S)#+$", r"\\\g<0>", text))
        elif tag == "table" and (grid := self._grids.get(node.mem_id)):
            self._table(node, grid, style)
            self._last = box.end - 1
        elif tag == "dd" and self._depth < _DEEPEST and self._follows_its_term(node):
            defined(self._blocks, self._inside(node, style))
        elif tag == "blockquote" and self._depth < _DEEPEST:
            self._blocks += quoted(self._inside(node, style))
        elif tag in ("ul", "ol") and self._depth < _DEEPEST:
            return self._list(node, style)
        else:
            return False
        return True

    def _follows_its_term(self, node: LexborNode) -> bool:
        """Wikis also indent with `dd`."""
        before = sibling(node, "prev")
        return before is not None and before.tag in ("dt", "dd") and self._last in self._chosen

    def _list(self, node: LexborNode, style: Style) -> bool:
        loose = (each for each in node.iter(include_text=True) if each.tag not in BLOCKS and not each.is_comment_node)
        if any(each.mem_id not in self._unread and each.text(strip=True) for each in loose):
            return False
        items = []
        for item in children(node):
            if item.tag == "li":
                items.append((item, [] if self._is_passed_over(item) else self._inside(item, style)))
            elif item.mem_id not in self._unread:
                outer, self._blocks = self._blocks, []
                self._depth += 1
                self._block(item, item.tag or "", style)
                self._depth -= 1
                items.append((item, self._blocks))
                self._blocks = outer
        self._blocks += list_of(node, items)
        return True

    def _table(self, node: LexborNode, grid: Grid, style: Style) -> None:
        for caption in children(node):
            if caption.tag == "caption":
                self._block(caption, "p", style)
        texts: dict[Cell | None, str] = {None: ""}
        for cell in (cell for row in grid.rows for cell in row):
            if cell is not None and cell not in texts:
                is_out = self._is_passed_over(cell.node)
                texts[cell] = "" if is_out else " <br> ".join(self._inside(cell.node, style, is_flat=True))
        self._blocks.append(table_of(grid.rows, texts))


def _root(outline: Outline, numbers: list[int]) -> Box:
    """The smallest box with those lines, and the wrappers that add only images to it."""
    holders = [box for box in outline.boxes if box.holds(numbers[0]) and box.holds(numbers[-1])]
    root = holders[0]
    for box in holders[1:]:
        is_same = (box.start, box.end) == (root.start, root.end)
        if not (root.tag == "tr" or box.tag in ("pre", "ol") or (is_same and box.tag in _WRAPPERS)):
            break
        root = box
    return root


def markdown_of(outline: Outline, numbers: Iterable[int], base: str) -> str:
    """For any of the lines. Links start from `base`. The outline and its tree stay as they are."""
    if not (chosen := sorted(set(numbers))):
        return ""
    try:
        return "\n\n".join(_Writer(outline, chosen, base).blocks_of(_root(outline, chosen)))
    except RecursionError:
        return plain_markdown("\n\n".join(texts_of(outline, chosen)))
