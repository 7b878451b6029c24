"""Which links act, and do not only show a page. A crawl that holds its user's rights must not follow them."""

from __future__ import annotations

import re
from functools import lru_cache
from urllib.parse import unquote, unquote_plus

from crawltune.urls.normalize import host_of

ACTS = "a link that acts, such as Log out or Delete, on a site with credentials (give it as a seed to fetch it)"

_LOG_OUT = (
    r"(?:log|sign)[-_ ]?(?:me[-_ ]?)?(?:out|off)|abmelden|ausloggen|(?:se[-_ ])?d[eé]conne(?:xion|cter)"
    r"|cerrar[-_ ]?sesi[oó]n|uitloggen|end[-_ ]?session"
)
# A whole segment or value, or its end after one of a few words: /docs/how-to-log-out is a page.
_LOG_OUT_URL = re.compile(
    rf"[/?&=:!.](?:(?:user|do|auth|sso|account|member|admin|session)s?[-_]?)?(?:{_LOG_OUT})(?:\.\w{{2,6}})?(?=[/?&=;#]|$)",
    re.IGNORECASE,
)
_LOG_OUT_TEXT = re.compile(rf"\W*(?:{_LOG_OUT})\W*(?:\(.*\))?\s*", re.IGNORECASE)

# These patterns match lower-case words with a space between them.
# The verbs that act wherever they stand,
_ALWAYS = (
    r"delete|remove|destroy|purge|erase|wipe|revoke|deactivate|approve|disapprove|reject|rollback|reboot|shutdown"
    r"|un(?:subscribe|approve|publish|follow|watch|like|block|ban|delete|trash|install|enroll?)|opt ?out"
    r"|(?:up|down)vote|add ?to ?(?:my )?(?:cart|basket|bag|wish ?list|favou?rites?|watch ?list|compare)"
    r"|(?:cart|basket|wishlist) (?:add|clear|empty)|(?:clear|empty) (?:cart|basket|trash|cache)|move to (?:trash|bin)"
    r"|mark (?:all )?(?:as )?(?:read|unread|spam|done|complete|paid)"
    r"|l(?:ö|oe)schen|entfernen|abbestellen|supprimer|eliminar|borrar|excluir|elimina|verwijderen|usuń|удалить|删除|削除"
)
# those that also name pages about them, and act where the URL says on what,
_ON_TARGET = (
    r"del|trash|cancel|subscribe|accept|decline|deny|confirm|activate|enable|disable|suspend|ban|publish|restore|revert"
    r"|reset|clear|toggle|vote|like|follow|reopen|resend|restart|terminate|dismiss|duplicate|leave|buy now|buy"
    r"|un(?:archive|lock|pin|star|flag|mute|hide|spam|assign)"
)
# and those that are nouns too, as in /archive/2024 and /watch?v=7.
_NOUNS = r"archive|watch|block|lock|close|flag|star|pin|spam|mute|hide|stop|merge|join|complete|favou?rite"
_THINGS = (
    r"(?:(?:this|my|all|selected) )?(?:all|selected|permanently|now|me|this|(?:account|profile|user|member|post|comment"
    r"|item|page|file|message|order|subscription|record|row|entry|task|product|project|topic|thread|image|photo|booking"
    r"|reservation|request|invite|invitation|ticket|job|payment|plan|membership|article|draft|version|revision)s?)"
)
_PLAIN_VERB = re.compile(rf"(?:do |confirm )?(?:{_ALWAYS})(?: {_THINGS})?|(?:{_ON_TARGET}|close) {_THINGS}")
_VERB = re.compile(
    rf"(?:{_ALWAYS}|{_ON_TARGET})(?: ?{_THINGS}| (?:from|this|as) \w+(?: \w+)?)?|(?:{_ALWAYS}|del|toggle) \w+"
)
_LAST_VERB = re.compile(rf"\w+ (?:{_ALWAYS}|del|cancel|toggle)")
_NOUN = re.compile(_NOUNS)
_FIRST_WORD = re.compile(rf"(?:{_ALWAYS}|{_ON_TARGET})\b|(?:{_NOUNS})$")
_LOG_OUT_WORDS = re.compile(rf"(?:{_LOG_OUT})(?: (?:\w+|of \w+(?: \w+)?))?")

_COMMANDS = re.compile(r"(?:\w+ )?(?:a|act|action|do|op|operation|cmd|command|task|method|mode|func|event|sa)\d?")
_ROUTES = ("r", "route", "q", "path")  # under which front controllers take a path
_CSRF = re.compile(r"nonce$|csrf|xsrf|^(?:_token|sesskey|sectok|(?:authenticity|atl|form|requestverification)token)$")
_MANUAL = re.compile(
    r"docs?|documentation|manuals?|handbook|guides?|tutorials?|how-?tos?|help|support|faqs?|kb|hc|learn|glossary"
    r"|reference|ref|man|api|api-?(?:docs?|reference)|commands|cli|sql|functions|methods"
)
_INDEX = re.compile(r"wiki|tags?|tagged|category")  # the next segment names an entry, and one after that may act on it
_ID = re.compile(r"\d+|(?=.*\d)[\da-f-]{8,}|[a-z]+-\d+", re.IGNORECASE)
_PROGRAM = re.compile(r"\.(?:php\d?|aspx?|ashx|jspa?|do|action|cgi|pl|cfm|x?html?|json)$", re.IGNORECASE)
_NO_TARGET = re.compile(r"lang|locale|hl|page|view|tab|version|v|highlight|ref|from|source|sort|order")
_LONGEST = 80  # characters of a name that may be a command


@lru_cache(4096)
def _words(name: str) -> str:
    """`delete post` for deletePost, delete_post and "Delete post…"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name) if len(name) <= _LONGEST else ""
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))


def _is_verb(words: str) -> bool:
    return bool(_VERB.fullmatch(words) or _LAST_VERB.fullmatch(words))


class _Address:
    def __init__(self, url: str) -> None:
        page, _, route = url[url.index("/", 8) :].partition("#")
        (path, _, query), (inner, _, more) = page.partition("?"), route.partition("?")
        pairs = (each.partition("=") for each in re.split("[&;]", f"{query}&{more}") if each)
        self.query = [(unquote_plus(name), unquote_plus(value)) for name, _, value in pairs]
        routes = [value for name, value in self.query if name in _ROUTES and "/" in value]
        names = "/".join([unquote(path), unquote(inner), *routes]).split("/")
        self.segments = [_PROGRAM.sub("", name.partition(";")[0]) for name in names if name]
        self.ids = [bool(_ID.fullmatch(name)) for name in self.segments]
        self.has_target = any(not _NO_TARGET.fullmatch(name) and value not in routes for name, value in self.query)
        self._site = host_of(url).partition(".")[0]

    def is_in_manual(self, place: int) -> bool:
        sections = self.segments[:place] if self._site == "api" else [self._site, *self.segments[:place]]
        is_entry = any(_INDEX.fullmatch(name.lower()) for name in sections[-1:])
        return is_entry or any(_MANUAL.fullmatch(name.lower()) for name in sections)

    def _is_command(self, place: int) -> bool:
        name = self.segments[place]
        if "." in name:  # a file, such as delete.js
            return False
        words = _words(name)
        follows_id = place > 0 and self.ids[place - 1]
        is_aimed = self.has_target or any(self.ids[place + 1 :])
        if follows_id and (_NOUN.fullmatch(words) or (" " not in words and _is_verb(words))):
            return True
        if is_aimed and _is_verb(words):
            return True
        is_plain = _PLAIN_VERB.fullmatch(words) or (place and _PLAIN_VERB.fullmatch(self._pair(place)))
        return bool(is_plain) and (follows_id or not self.is_in_manual(place))

    def _pair(self, place: int) -> str:
        """As in /cart/add."""
        return _words("-".join(self.segments[place - 1 : place + 1]))

    @property
    def names_command(self) -> bool:
        for name, value in ((_words(name), _words(value)) for name, value in self.query):
            if _is_verb(name) and value not in ("0", "false", "no"):
                return True
            if _COMMANDS.fullmatch(name) and (_is_verb(value) or _FIRST_WORD.match(value)):
                return True
        return any(map(self._is_command, range(len(self.segments))))

    @property
    def has_csrf_token(self) -> bool:
        """Sites guard what changes something with one."""
        return any(_CSRF.search(name.lower()) or _CSRF.search(_words(name).replace(" ", "")) for name, _ in self.query)


def logs_out(url: str) -> bool:
    """`url` is normalised, here and below."""
    return bool(_LOG_OUT_URL.search(url, url.index("/", 8)))


def names_action(url: str) -> bool:
    """For what a page loads, where a token is no sign: scripts send theirs with every request."""
    return logs_out(url) or _Address(url).names_command


def acts(url: str) -> bool:
    """By the URL alone."""
    return logs_out(url) or (address := _Address(url)).has_csrf_token or address.names_command


def link_acts(url: str, label: str) -> bool:
    """`label` is what the link says."""
    address = _Address(url)
    # A redirect with a bare token mostly leads to a download or back from a sign-on, so only a link's counts.
    if acts(url) or any(name.lower() == "token" for name, _ in address.query):
        return True
    if len(label) < 200 and _LOG_OUT_TEXT.fullmatch(label):
        return True
    if not address.has_target and address.is_in_manual(len(address.segments) - 1):
        return False
    words = _words(label.strip())
    if _PLAIN_VERB.fullmatch(words) or _LOG_OUT_WORDS.fullmatch(words):
        return True
    is_title = " " in words and any(words in _words(name) for name in address.segments)
    return (address.has_target or any(address.ids)) and not is_title and bool(_VERB.fullmatch(words))
