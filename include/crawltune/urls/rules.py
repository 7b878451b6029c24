"""The rules that every URL passes on its way into a crawl: normalise, then filter."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import regex

from crawltune.config import Settings
from crawltune.config.code import Code
from crawltune.model.removal import Removal
from crawltune.plugins import PluginError, UrlFilter, loaded
from crawltune.urls.folders import lies_in
from crawltune.urls.globs import Glob
from crawltune.urls.normalize import RejectedError, host_of, normalize
from crawltune.urls.queries import with_sorted_query, without_session_ids, without_tracking
from crawltune.urls.routes import route_of
from crawltune.urls.rulefiles import FilterRule, RewriteRule, parse_filter, parse_rewrites
from crawltune.urls.suffixes import skipped_suffix
from crawltune.urls.traps import nested_parameter, repeated_part

_FILTER = "urlfilter.regex.file"
_NORMALIZER = "urlnormalizer.regex.file"
_FUNCTION = "urlfilter.function"
_EDITION = 3  # of the built-in rules. When it changes, stored URLs are judged again
_BY_NAME = ("db.max.outlink.length", "db.max.segment.repeats", "urlfilter.include", "urlfilter.exclude")


class SlowRuleError(RejectedError):
    pass


class FailedFilterError(RejectedError):
    """It says nothing about the URL, so it keeps a new one out, and leaves a stored one in."""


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
    drops_tracking: bool = True
    sorts_query: bool = True
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    function: tuple[str, str] | None = None  # the user's, and the text of its file
    folders: tuple[str, ...] | None = None  # to which links must keep
    removed: Removal = field(default_factory=Removal)
    keeps_routes: bool = False
    takes_assets: bool = False
    reach: str = "hosts"  # the scope, whose hosts the `host` table marks

    @classmethod
    def from_settings(cls, settings: Settings) -> UrlRules:
        def file(path: str, setting: str) -> tuple[str, str]:
            return Path(path).name, settings.source(setting)

        scope = settings.scope
        longest = scope.max_url_length if scope.max_url_length > 0 else 1 << 40
        files = (*file(scope.filter_file, _FILTER), *file(scope.normalizer_file, _NORMALIZER))
        globs = tuple(scope.include.split()), tuple(scope.exclude.split())
        function = (scope.function, settings.source(_FUNCTION)) if scope.function else None
        rules = cls(longest, *files, scope.max_repeats, scope.drops_tracking, scope.sorts_query, *globs, function)
        rules = replace(rules, keeps_routes=settings.rendering.is_on, takes_assets=scope.assets, reach=scope.reach)
        _ = rules._filters, rules._rewrites  # a faulty file is refused now, before any work starts
        return rules

    @staticmethod
    def are_given(settings: Settings) -> bool:
        return bool(settings.given.keys() & {_FILTER, _NORMALIZER, *_BY_NAME})

    @property
    def digest(self) -> str:
        rules = (self.max_length, self.max_repeats, bool(self.filter_name), self.filter_text, self.rewrite_text)
        built_in = (_EDITION, bool(self.rewrite_name), self.drops_tracking, self.sorts_query)
        scope = (self.include, self.exclude, self.function, self.folders, self.reach)
        return hashlib.sha256(
            repr((rules, built_in, scope, self.keeps_routes, self.takes_assets)).encode()
        ).hexdigest()[:16]

    def still_accepts(self, url: str, is_seed: bool = False, *, rewrite: bool) -> bool:
        """For a URL that was stored under other rules."""
        if "#" in url and not self.keeps_routes:
            return False
        try:
            self.admit(url, is_seed=is_seed) if rewrite else self._filter(url, _ignore, is_seed)
        except (RejectedError, TimeoutError) as reason:
            return isinstance(reason, FailedFilterError)
        return True

    @cached_property
    def _filters(self) -> list[FilterRule]:
        return parse_filter(self.filter_text, self.filter_name)

    @cached_property
    def _built_in(self) -> list[tuple[str, Callable[[str], str]]]:
        rules = (
            (True, "the built-in rule for session ids", without_session_ids),
            (self.drops_tracking, "urlnormalizer.tracking.remove", without_tracking),
            (self.sorts_query, "urlnormalizer.query.sort", with_sorted_query),
        )
        return [(name, change) for is_on, name, change in rules if is_on and not self.rewrite_name]

    def respelled(self, url: str) -> str | None:
        """How the built-in rules would spell a stored URL today, if otherwise."""
        spelled = url
        for _, change in self._built_in if "=" in url and "#" not in url else ():
            spelled = change(spelled)
        return None if spelled == url else spelled

    @cached_property
    def _rewrites(self) -> list[RewriteRule]:
        return parse_rewrites(self.rewrite_text, self.rewrite_name) if self.rewrite_name else []

    def admit(
        self,
        raw: str,
        note: Callable[[str], None] = _ignore,
        *,
        filtered: bool = True,
        is_normal: bool = False,
        is_seed: bool = False,
    ) -> str:
        """The URL as the crawl stores it, or RejectedError. `note` is told of each rule that acts on it.

        A seed need not be included, nor lie in a folder: it is the way to the pages that do.
        """
        if len(raw) > 4 * self.max_length:
            raise self._too_long()
        try:
            url = self._rewritten(raw if is_normal else normalize(raw), note)
            if self.keeps_routes and not is_normal:
                url += route_of(raw.strip())
            if len(url) > self.max_length:
                raise self._too_long()
            if self.max_repeats and (part := repeated_part(url, self.max_repeats)) is not None:
                raise RejectedError(f"a link trap: it repeats {part[:40]!r} (db.max.segment.repeats)")
            if self.max_repeats and "?" in url and (part := nested_parameter(url)):
                raise RejectedError(f"a link trap: it nests addresses in {part[:40]!r} (db.max.segment.repeats)")
            if self.removed and self._is_removed(url):
                raise RejectedError("it was removed from this crawl (`remove --undo`)")
            if filtered:
                self._filter(url, note, is_seed)
        except TimeoutError:
            raise SlowRuleError("a rule's pattern takes too long on it") from None
        return url

    def admit_asset(self, raw: str) -> str:
        """It keeps its parameters, by which a replay asks for it. Of the filters, only --exclude holds."""
        if not self.takes_assets:
            raise RejectedError("an asset (--assets)")
        if len(raw) > self.max_length:
            raise self._too_long()
        url = normalize(raw)
        if self.max_repeats and (part := repeated_part(url, 2 * self.max_repeats)) is not None:
            raise RejectedError(f"a link trap: it repeats {part[:40]!r} (db.max.segment.repeats)")
        with suppress(TimeoutError):
            if self.removed and self._is_removed(url):
                raise RejectedError("it was removed from this crawl (`remove --undo`)")
        self._exclude(url)
        return url

    def still_takes_asset(self, url: str) -> bool:
        try:
            return bool(self.admit_asset(url))
        except RejectedError:
            return False

    def _too_long(self) -> RejectedError:
        return RejectedError(f"longer than {self.max_length} characters (db.max.outlink.length)")

    def _rewritten(self, url: str, note: Callable[[str], None]) -> str:
        start = url
        for name, change in self._built_in if "=" in url else ():
            if (changed := change(url)) != url:
                note(f"{name} made it {changed}")
                url = changed
        for rule in self._rewrites:
            if (changed := rule.apply(url)) != url:
                note(f"{rule.place} made it {changed}")
                url = changed
        return url if url == start else normalize(url)

    def _is_removed(self, url: str) -> bool:
        removed = self.removed
        is_named = url in removed.urls or host_of(url) in removed.hosts
        # Tables are matched by Arrow's RE2, at 0.1 µs a URL. For a single URL it takes 23 µs, and `regex` takes 7.
        return is_named or any(
            host in ("", host_of(url)) and regex.search(pattern, url, timeout=1) for host, pattern in removed.patterns
        )

    @cached_property
    def _globs(self) -> tuple[list[Glob], list[Glob]]:
        return list(map(Glob, self.include)), list(map(Glob, self.exclude))

    @cached_property
    def _folders(self) -> frozenset[str]:
        return frozenset(self.folders or ())

    def _exclude(self, url: str) -> None:
        for glob in self._globs[1]:
            if glob.matches(url):
                raise RejectedError(f"it matches {glob.text} (--exclude)")

    def _filter(self, url: str, note: Callable[[str], None], is_seed: bool) -> None:
        self._exclude(url)
        include = self._globs[0]
        if self.folders is not None and not is_seed and not lies_in(url, self._folders):
            raise RejectedError("outside the seeds' folders (--scope path)")
        if include and not is_seed and not any(glob.matches(url) for glob in include):
            raise RejectedError(f"it does not match {' or '.join(self.include)} (--include)")
        self._filter_by_rules(url, note)
        if self.function:
            self._filter_by_plugin(Code(_FUNCTION, *self.function), url, note, is_seed)

    def _filter_by_plugin(self, code: Code, url: str, note: Callable[[str], None], is_seed: bool) -> None:
        accepts: UrlFilter = loaded(code)
        try:
            is_accepted = bool(accepts(url))
        except Exception as error:
            note(str(failure := PluginError.of(code, error)))
            raise FailedFilterError(
                str(failure) if is_seed else failure.summary
            ) from None  # links are counted by reason
        if not is_accepted:
            raise RejectedError(f"rejected by your function ({_FUNCTION})")

    def _filter_by_rules(self, url: str, note: Callable[[str], None]) -> None:
        if not self.filter_name:
            if suffix := skipped_suffix(url):
                raise RejectedError(f"the built-in filter skips {suffix} files (urlfilter.regex.file)")
            return
        host = host_of(url)
        for rule in self._filters:
            if rule.matches(url, host):
                if not rule.accept:
                    raise RejectedError(f"rejected by {rule.place}")
                note(f"accepted by {rule.place}")
                return
        raise RejectedError(f"no rule of {self.filter_name} accepts it")
