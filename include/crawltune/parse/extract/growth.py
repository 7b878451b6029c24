"""Tells the controls that show more of a page from those that act, and whether a page's HTML has any."""

from __future__ import annotations

import re
from collections import defaultdict
from functools import lru_cache
from html import unescape
from itertools import pairwise, product

from ahocorasick_rs import BytesAhoCorasick, MatchKind

from crawltune.urls.actions import link_acts

_SHOW = (
    r"load|show|view|see|read|display|get|fetch|expand|reveal|zeige|lade|(?:voir|afficher|charger|lire)(?: les)?"
    r"|en voir|ver|mostrar|cargar|leer|carregar|mostra|carica|vedi|toon|laad|bekijk|visa|ladda|vis|pokaż|załaduj|zobacz"
    r"|wczytaj|zobrazit|načíst|näytä|lataa|показать|загрузить|смотреть|показати"
)
_MORE = (
    r"more|older|mehr|weitere|ältere|plus|davantage|más|mas|mais|altr[oie]|di più|meer|fler|mer|flere|więcej|další|více"
    r"|lisää|ещ[её]|больше|більше|ще|daha fazla"
)
_REST = (
    r"all|next|earlier|previous|remaining|additional|the rest|rest|full|tout|tous|la suite|todos?|tutt[oi]|alles?|все"
)
_ASKS = re.compile(
    rf"(?:(?:{_SHOW}) (?:me )?(?:{_MORE}|{_REST})(?: \w+)?|{_MORE})(?: \w+){{0,2}}"
    r"|(?:load|show|view) (?:comments|replies|reviews|results)|alle (?:\w+ )?(?:anzeigen|laden)"
    r"|(?:点击|點擊)?(?:加载|加載|載入|查看|显示|顯示|展开)?更多\w{0,4}"
    r"|(?:もっと|さらに)(?:見る|みる|表示|読み込む)\w{0,2}|더 ?보기"
)
_NAMED = r"(?:load|show|view)[-_]?more|more[-_]?(?:btn|button|results|items|posts)"
# Besides the verbs that make a link act, those that only buttons have.
_ACTS = re.compile(
    r"\b(?:add|order|pay|purchase|check ?out|donate|book|reserve|submit|send|save|apply|post|share|report|upgrade|agree"
    r"|allow|register|join|(?:sign|log) ?(?:in|up)|kaufen|bestellen|abonnieren|senden|speichern|akzeptieren|acheter"
    r"|commander|abonner|envoyer|accepter|ajouter|comprar|suscribirse|enviar|aceptar|añadir|acquista|kopen|купить)\b"
    r"|购买|購入|订阅|删除|削除"
)
_ON_A_TARGET = "https://example.org/1"  # a button always has one
_COMMAND_WORDS = 5  # a longer label is a heading, unless it starts with a verb

_CONTROL = re.compile(
    rb"""<(?:button\b|a\s(?=[^<>]{0,300}?href=["'](?:#["']|javascript:))"""
    rb"""|(?:div|span)\s(?=[^<>]{0,300}?(?:role=["']?button|onclick=)))"""
    rb"([^<>]{0,600}+)>(?:\s|<(?:span|i|b|svg|path|use)\b[^<>]*+>|</(?:span|i|svg|path|use)>)*+([^<>]{0,100})"
)
_MARK = re.compile(
    rb"""<(?:div|span|li|ul|tr|p|section|main|input)\s[^<>]{0,300}?(?:(?:id|class)=(?:["'][^"'<>]{0,200}?)?(?:"""
    rb"""(?i:load[-_]?more|infinite[-_]?(?:scroll|load)|scroll-(?:trigger|loader)|(?:scroll|list|feed)-sentinel)"""
    rb"""|(?<=["'= ])sentinel["' >](?:[^<>]{0,200}>)?\s*+(?:</|Loading))"""
    rb"""|hx-trigger=["']?(?:revealed|intersect)|data-(?:infinite|next-(?:page|url|cursor)))"""
)
_EMPTY = rb"(?:\s|<(?:div|p|span|ul)\b[^<>]*+>|Loading[^<]{0,20})*+</"
_REST_OF_TAG = rb"""(?:[^<>"']++|"[^"<]*+"|'[^'<]*+')*+>"""  # a class or a handler may hold a `>`
_EMPTY_DETAILS = re.compile(rb"</summary>" + _EMPTY + rb"(?:(?:div|p|span|ul)>\s*+</)*+details>")
_EMPTY_TAB = re.compile(rb"""role=(["']?)tabpanel\1""" + _REST_OF_TAG + rb"\s*+(?:Loading[^<]{0,20})?</")
_FOLD = re.compile(rb"""aria-controls=["']?([\w-]{1,80})""")
_EMPTY_PANEL = rb"""id=(?<=\sid=)(["']?)(?:%b)(?![\w-])\1"""
_EMPTY_PANEL += _REST_OF_TAG + rb"\s*+(?:Loading[^<]{0,20})?</(?:div|section|p|ul|dd)>"
_SCRIPT = re.compile(rb"<script\b[^<>]*+>((?:[^<]++|<(?!/script))*+)")
_WATCHERS = [b"IntersectionObserver", b"onscroll", b".scroll("]
_WATCHERS += [b"%cscroll%c" % quotes for quotes in product(b"\"'", repeat=2)]
_WATCHES = re.compile(b"|".join(map(re.escape, _WATCHERS)))
_LOADS = re.compile(rb"fetch\(|XMLHttpRequest|\$\.(?:ajax|get|post)|axios")
# Each pattern is tried only where one of its clues stands, and one pass over the page finds those of all.
_IN_TAGS = {
    **dict.fromkeys((b"button", b'"#"', b"'#'", b"javascript:", b"onclick="), _CONTROL),
    **dict.fromkeys((b"more", b"More", b"nfinite", b"entinel", b"hx-trigger", b"scroll-", b"data-next"), _MARK),
}
_AT_STARTS = {b"</summary>": _EMPTY_DETAILS, b"aria-controls=": _FOLD}
_AT_STARTS |= dict.fromkeys((b"role=tabpanel", b'role="tabpanel', b"role='tabpanel"), _EMPTY_TAB)
_AT_STARTS |= dict.fromkeys(_WATCHERS, _WATCHES)
_CLUES = _IN_TAGS | _AT_STARTS
_FINDER = BytesAhoCorasick(list(_CLUES), MatchKind.LeftmostFirst)
_LONGEST_TAG = 600
_MOST_FOLDS = 20  # that are looked up


def _words(label: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", label.lower())


def asks_for_more(label: str, names: str = "") -> bool:
    """`names` are the control's id and classes, which help with a language that is not listed."""
    words = _words(label)
    return bool(_ASKS.fullmatch(" ".join(words)) or (len(words) <= 4 and re.search(_NAMED, names.lower())))


@lru_cache(1024)  # a site's pages share their buttons
def _control_asks(attributes: bytes, text: bytes) -> bool:
    label = unescape(text.decode(errors="replace"))
    return b"aria-haspopup" not in attributes and asks_for_more(label, attributes.decode(errors="replace"))


def may_act(label: str) -> bool:
    """True of "Delete" and "Yes, buy it", but not of "How do I delete my account?"."""
    words = _words(label)
    if len(words) > _COMMAND_WORDS or (len(words) > 3 and label.rstrip().endswith("?")):
        words = words[: 1 + (words[0] in ("log", "sign", "check"))]
    phrases = [*words, *map(" ".join, pairwise(words)), " ".join(words)]
    return bool(_ACTS.search(phrases[-1])) or any(link_acts(_ON_A_TARGET, each) for each in phrases if each)


def _tags(html: bytes) -> dict[re.Pattern[bytes], list[re.Match[bytes]]]:
    """What each pattern matches."""
    patterns, found = list(_CLUES.values()), defaultdict(list)
    for clue, place, _ in _FINDER.find_matches_as_indexes(html):
        start = html.rfind(b"<", max(0, place - _LONGEST_TAG), place) if clue < len(_IN_TAGS) else place
        if start >= 0 and (match := patterns[clue].match(html, start)):
            found[match.re].append(match)
    return found


def offers_more(html: bytes) -> bool:
    """For a page with scripts: it has a "load more" button, a scroll sentinel, or a fold with nothing in it."""
    tags = _tags(html)
    if tags[_MARK] or tags[_EMPTY_DETAILS] or tags[_EMPTY_TAB]:
        return True
    if any(_control_asks(*found.groups()) for found in tags[_CONTROL]):
        return True
    panels = [found[1] for found in tags[_FOLD][:_MOST_FOLDS]]
    if panels and re.search(_EMPTY_PANEL % b"|".join(panels), html):
        return True
    return bool(tags[_WATCHES]) and any(_WATCHES.search(each) and _LOADS.search(each) for each in _SCRIPT.findall(html))
