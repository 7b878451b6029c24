"""The rules that every URL passes on its way into a crawl: normalise, then filter."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from crawltune.settings import Settings
from crawltune.settings.load import read_text
from crawltune.urls.normalize import RejectedError, host_of, normalize, without_session_ids
from crawltune.urls.rulefiles import FilterRule, RewriteRule, parse_filter, parse_rewrites
from crawltune.urls.traps import repeated_part

_FILTER = "urlfilter.regex.file"
_NORMALIZER = "urlnormalizer.regex.file"
_PACKED_SITEMAP = re.compile(r"(?:\.xml|sitemap[^/]*)\.gz$", re.IGNORECASE)
_SKIPPED_SUFFIX = re.compile(
    r"\.(gif|jpe?g|png|ico|bmp|svgz?|webp|avif|tiff?|eps|css|m?js|woff2?|ttf|otf|eot|mp[34g]|m4[av]|mpeg|mov|avi|mkv"
    r"|webm|og[gv]|wav|flac|wm[vf]|zip|t?gz|bz2|xz|zst|7z|rar|tar|jar|iso|exe|msi|dmg|deb|rpm|apk|whl)$",
    re.IGNORECASE,
)


class SlowRuleError(RejectedError):
    pass


def _ignore(_: str) -> None:
    pass


@dataclass(frozen=True)
class UrlRules:
    """Holds the rule files' text, not their paths, so that it can travel to another machine."""

    max_length: int = 4096
    filter_name: str = ""
    filter_text: str = ""
    rewrite_name: str = ""
    rewrite_text: str = ""
    max_repeats: int = 3

    @classmethod
    def from_settings(cls, settings: Settings) -> UrlRules:
        def file(path: str, setting: str) -> tuple[str, str]:
            return (Path(path).name, read_text(path, setting)) if path else ("", "")

        scope = settings.scope
        files = (*file(scope.filter_file, _FILTER), *file(scope.normalizer_file, _NORMALIZER))
        rules = cls(scope.max_url_length, *files, scope.max_repeats)
        _ = rules._filters, rules._rewrites  # a faulty file is refused now, before any work starts
        return rules

    @staticmethod
    def are_given(settings: Settings) -> bool:
        return bool(settings.given.keys() & {_FILTER, _NORMALIZER, "db.max.outlink.length", "db.max.segment.repeats"})

    @property
    def digest(self) -> str:
        rules = (self.max_length, self.max_repeats, bool(self.filter_name), self.filter_text, self.rewrite_text)
        return hashlib.sha256(repr(rules).encode()).hexdigest()[:16]

    def still_accepts(self, url: str, *, rewrite: bool) -> bool:
        """For a URL that was stored under other rules."""
        try:
            self.admit(url) if rewrite else self._filter(url, _ignore)
        except (RejectedError, TimeoutError):
            return False
        return True

    @cached_property
    def _filters(self) -> list[FilterRule]:
        return parse_filter(self.filter_text, self.filter_name)

    @cached_property
    def _rewrites(self) -> list[RewriteRule]:
        return parse_rewrites(self.rewrite_text, self.rewrite_name) if self.rewrite_name else []

    def admit(
        self, raw: str, note: Callable[[str], None] = _ignore, *, filtered: bool = True, is_normal: bool = False
    ) -> str:
        """The URL as the crawl stores it, or RejectedError. `note` is told of each rule that acts on it."""
        if len(raw) > 4 * self.max_length:
            raise self._too_long()
        try:
            url = self._rewritten(raw if is_normal else normalize(raw), note)
            if len(url) > self.max_length:
                raise self._too_long()
            if self.max_repeats and (part := repeated_part(url, self.max_repeats)) is not None:
                raise RejectedError(f"a link trap: it repeats {part[:40]!r} (db.max.segment.repeats)")
            if filtered:
                self._filter(url, note)
        except TimeoutError:
            raise SlowRuleError("a rule's pattern takes too long on it") from None
        return url

    def _too_long(self) -> RejectedError:
        return RejectedError(f"longer than {self.max_length} characters (db.max.outlink.length)")

    def _rewritten(self, url: str, note: Callable[[str], None]) -> str:
        start = url
        if not self.rewrite_name and (url := without_session_ids(url)) != start:
            note(f"the built-in rule for session ids made it {url}")
        for rule in self._rewrites:
            if (changed := rule.apply(url)) != url:
                note(f"{rule.place} made it {changed}")
                url = changed
        return url if url == start else normalize(url)

    def _filter(self, url: str, note: Callable[[str], None]) -> None:
        if not self.filter_name:
            suffix = "?" not in url and _SKIPPED_SUFFIX.search(url, len(url) - 6)
            if suffix and not _PACKED_SITEMAP.search(url):
                raise RejectedError(f"the built-in filter skips {suffix[0].lower()} files (urlfilter.regex.file)")
            return
        host = host_of(url)
        for rule in self._filters:
            if rule.matches(url, host):
                if not rule.accept:
                    raise RejectedError(f"rejected by {rule.place}")
                note(f"accepted by {rule.place}")
                return
        raise RejectedError(f"no rule of {self.filter_name} accepts it")
