"""All files that a page embeds, as it spells them. Unlike its assets, they include sound and video."""

from __future__ import annotations

from crawltune.model.document import Response
from crawltune.parse.decode.charset import to_utf8
from crawltune.parse.extract.assets import in_page
from crawltune.parse.extract.controls import Control, controls_in
from crawltune.parse.extract.tree import plain_tree
from crawltune.parse.reading import within_tag_limit

_MEDIA = "img[src], video[src], audio[src], source[src], track[src], embed[src], object[data]"


def embedded_and_controls(response: Response) -> tuple[dict[str, str], list[Control]]:
    """Each file has the text that stands in for it."""
    utf8 = within_tag_limit(to_utf8(response.body, response.content_type)[0])
    files = dict.fromkeys(in_page(utf8), "")
    for attributes in (node.attributes for node in plain_tree(utf8).css(_MEDIA)):
        if (href := attributes.get("src") or attributes.get("data")) and not files.get(href):
            files[href] = attributes.get("alt") or ""
    return files, controls_in(utf8)
