"""Finds a page's encoding as a browser does: byte-order mark, header, meta element, and last a guess."""

from __future__ import annotations

import codecs
import re

import webencodings

META_BYTES = 65_536  # the standard's prescan stops at 1,024, but browsers start over when they meet a later one
GUESS_BYTES = 65_536
_BOMS = ((codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16le"), (codecs.BOM_UTF16_BE, "utf-16be"))
# Python's codecs of these names lack characters that the web's have.
_WIDER = {"gbk": "gb18030", "shift_jis": "cp932", "euc-kr": "cp949", "big5": "big5hkscs", "euc-jp": "euc_jis_2004"}
_NAMES = {"shift_jis": "Shift_JIS", "big5": "Big5"}
_LOWER_CASE = ("windows-", "x-", "gb18030", "macintosh", "replacement")
# The detector's names that are not labels of the web's.
_DETECTED = {"cp949": "euc-kr", "euc_kr": "euc-kr", "euc_jp": "euc-jp", "mac-cyrillic": "x-mac-cyrillic"}
_ASCII = bytes(range(128))
_WESTERN_PUNCTUATION = "€…‘’“”•–—™\xa0©®".encode("cp1252")
_FEWEST_TO_GUESS = 4  # from fewer letters the detector guesses worse than assuming the commonest encoding

_CHARSET = re.compile(r"""charset\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s;"'][^\s;]*))""", re.IGNORECASE)
_ATTRIBUTE = rb"""[\s/]*+([^\s/>][^\s/>=]*+)(?:\s*+=\s*+(?:"([^"]*+)"?|'([^']*+)'?|([^\s>]*+)))?"""
_ATTRIBUTES = re.compile(_ATTRIBUTE)
_MARKUP = re.compile(
    rb"<!(?=--)(?:.*?-->|.*)|<(?P<tag>/?[a-z][^\s/>]*+)(?P<attributes>(?:%s)*+)[\s/]*+(?P<end>>?)|<[!/?][^>]*+"
    % _ATTRIBUTE,
    re.IGNORECASE | re.DOTALL,
)
_XML_DECLARATION = re.compile(rb"""<\?xml[^>]{0,100}?encoding\s*=\s*["']([\w.:-]+)""")


def _known(label: str) -> str | None:
    encoding = webencodings.lookup(label) if label.isascii() else None
    return encoding.name if encoding else None


def _in_content_type(value: str) -> str | None:
    match = _CHARSET.search(value)
    return _known(match[match.lastindex or 0]) if match else None


def _in_meta(attributes: bytes) -> str | None:
    found: dict[bytes, str] = {}
    for name, *values in _ATTRIBUTES.findall(attributes):
        found.setdefault(name.lower(), b"".join(values).decode("latin-1"))
    if b"charset" in found:
        return _known(found[b"charset"])
    if found.get(b"http-equiv", "").lower() == "content-type":
        return _in_content_type(found.get(b"content", ""))
    return None


def _declared(body: bytes) -> str | None:
    head = body[:META_BYTES]
    name = None
    last = head.lower().rfind(b"charset")
    for match in _MARKUP.finditer(head):
        if match.start() > last:
            break
        if (match["tag"] or b"").lower() == b"meta" and match["end"] and (name := _in_meta(match["attributes"])):
            break
    if not name and (declaration := _XML_DECLARATION.match(head)):
        name = _known(declaration[1].decode())
    if name in ("utf-16le", "utf-16be"):
        return "utf-8"  # the declaration was just read as ASCII, so it cannot be true
    return "windows-1252" if name == "x-user-defined" else name


def _is_utf8(body: bytes) -> bool:
    """True also if the body was cut in the middle of a character, or a few stray bytes got into it."""
    text = codecs.getincrementaldecoder("utf-8")("replace").decode(body)
    wrong = text.count("\ufffd") - body.count("\ufffd".encode())
    right = len(text) - len(text.encode("ascii", "ignore")) - wrong
    return right > 4 * wrong  # in other encodings, under half of the sequences are valid by chance


def _guessed(body: bytes) -> str:
    if body.isascii():
        return "iso-2022-jp" if b"\x1b$B" in body else "utf-8"
    if _is_utf8(body):
        return "utf-8"
    from resiliparse.parse.encoding import detect_encoding

    start = max(0, body.rfind(b">", 0, len(body) - len(body.lstrip(_ASCII))))
    sample = body[start : start + GUESS_BYTES]
    if len(sample.translate(None, _ASCII + _WESTERN_PUNCTUATION)) < _FEWEST_TO_GUESS:
        return "windows-1252"
    label = (detect_encoding(sample, html5_compatible=False) or "").lower()
    name = _DETECTED.get(label) or _known(label)
    return name if name and not name.startswith(("utf-", "replacement")) else "windows-1252"


def _codec(name: str) -> codecs.CodecInfo:
    return codecs.lookup(_WIDER[name]) if name in _WIDER else webencodings.lookup(name).codec_info


def with_encoded_query(href: str, encoding: str) -> str:
    """Browsers send a link's query, though not its path, in the encoding of the page."""
    path, mark, query = href.partition("#")[0].partition("?")
    if query.isascii() or encoding.startswith(("UTF-", "replacement")):
        return href
    sent = _codec(encoding.lower()).encode(query.strip(), "xmlcharrefreplace")[0]
    escaped = re.sub(rb"&#(\d+);", rb"%26%23\1%3B", sent)
    return path + mark + re.sub(rb"[^ -~]", lambda byte: b"%%%02X" % byte[0][0], escaped).decode()


def to_utf8(body: bytes, content_type: str, *, is_html: bool = True) -> tuple[bytes, str]:
    """The body in UTF-8, perhaps with invalid sequences, and the WHATWG name of the encoding that it had."""
    for bom, marked in _BOMS:
        if body.startswith(bom):
            body = body[len(bom) :]
            name = marked
            break
    else:
        name = _in_content_type(content_type) or (_declared(body) if is_html else None) or _guessed(body)
    if name != "utf-8":
        body = _codec(name).decode(body, "replace")[0].encode("utf-8", "replace")
    return body, _NAMES.get(name) or (name if name.startswith(_LOWER_CASE) else name.upper())
