"""What a CommonMark parser makes of Markdown."""

import re

from markdown_it import MarkdownIt

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
_TEXT_OF = {"s_open": "~~", "s_close": "~~", "softbreak": " ", "hardbreak": " ", "image": ""}
_TAGS = {"<del>": "~~", "</del>": "~~", "<br>": " "}


def _inline(token):
    if token.type == "html_inline":
        return _TAGS.get(token.content, "")
    return _TEXT_OF.get(token.type, token.content)


def read_back(markdown):
    """Its text, in which what is struck out stands between `~~`. HTML counts for nothing."""
    blocks = (token for token in PARSER.parse(markdown) if token.type in ("inline", "fence", "code_block"))
    return "\n".join("".join(map(_inline, each.children)) if each.children else each.content for each in blocks)


def words(text):
    return re.findall(r"[^\W_]+", text)
