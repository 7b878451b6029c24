"""The trigger form, and what one run tells another."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from airflow.sdk import Param

from crawltune.config.resolver import OPTIONS, Asked, asked_for
from crawltune.config.table import DEFAULT_TOP_N, ENGINES, RENDER_MODES, SCOPE_PARAMS, SCOPES, TUNING_MODES
from crawltune.errors import BadInputError
from crawltune.model.run import Interval
from crawltune.model.values import Json

_SETTINGS = SCOPE_PARAMS | {"delay": "fetcher.server.delay"}
_EMPTY: tuple[object, ...] = (None, "", {})  # which a form may leave out
_TEXT = {"type": "string"}
_COUNT = (int, "[1-9][0-9]{0,8}|[1-9][0-9]{0,2}([, ][0-9]{3}){1,2}", "a whole number from 1, such as 20 or 1,000")
_DECIMAL = "[0-9]{0,9}[.]?[0-9]{1,9}"  # a comma could stand for thousands or for the point
_NUMBERS: dict[str, tuple[type, str, str]] = {
    **dict.fromkeys(("depth", "rounds", "top_n", "max_pages"), _COUNT),
    "revisit": (int, f"0|{_COUNT[1]}", "a whole number from 0, such as 20 or 1,000"),
    "delay": (float, _DECIMAL, "a number from 0 without a comma, such as 0.5"),
    "add_days": (float, f"-?{_DECIMAL}", "a number without a comma, such as 0.5"),
}


@dataclass(frozen=True)
class RoundParams:
    """The values of `crawl_params` and `chain_params`."""

    crawl_id: str
    seeds: str | list[Any] | None
    depth: int | None
    rounds: int | None
    top_n: int | None
    revisit: int | None
    scope: str
    include: list[str] | None
    exclude: list[str] | None
    max_pages: int | None
    render: str
    assets: bool
    check_links: bool
    delay: float | None
    engine: str
    tune: str
    index: bool
    refetch: bool
    refetch_matching: str | None
    add_days: float | None
    settings: Mapping[str, object] | None
    unset: list[str] | None
    chain: str | None
    step: int
    previous_run_id: str | None
    parent: list[str] | None
    definition: str | None
    interval: list[float] | None
    named: list[str] | None

    @property
    def has_seeds(self) -> bool:
        return bool("".join(map(str, self.seeds or "")).strip())

    def _is_given(self, name: str) -> bool:
        """A form sends every field, so one that is at its default says nothing, unless it was `named`."""
        value = getattr(self, name)
        is_empty = value is None or (isinstance(value, list) and not "".join(value).strip())
        return name in (self.named or ()) or not (is_empty or value == defaults()[name])

    @property
    def as_options(self) -> Json:
        return {name: getattr(self, name) for name in OPTIONS if self._is_given(name)}

    @property
    def as_settings(self) -> dict[str, object]:
        values = {setting: getattr(self, name) for name, setting in _SETTINGS.items() if self._is_given(name)}
        return {setting: value for setting, value in values.items() if value is not None}

    @property
    def asked(self) -> Asked:
        return asked_for(self.add_days or 0.0, self.refetch, self.refetch_matching)._replace(
            interval=self.data_interval
        )

    @property
    def data_interval(self) -> Interval | None:
        return (self.interval[0], self.interval[1]) if self.interval else None


def _field(default: Any, kind: str | list[str], title: str, description: str, **rules: Any) -> Param:
    return Param(default, type=kind, title=title, description=description, **rules)


def _number(kind: type, title: str, description: str, least: int | None = None) -> Param:
    """A text box. Airflow's number box drops all from the first comma, so that 1,000 would arrive as 1."""
    number: Json = {"type": "integer" if kind is int else "number"} | ({} if least is None else {"minimum": least})
    return Param(None, title=title, description=description, anyOf=[number, {"type": ["string", "null"]}])


def _as_number(name: str, value: object) -> object:
    """Text is checked here, since the form says no more of a failed check than "Bad Request"."""
    if not isinstance(value, str):
        return value
    if not (typed := value.strip()):
        return None
    kind, pattern, words = _NUMBERS[name]
    if not re.fullmatch(pattern, typed):
        raise BadInputError(f"{name} must be {words}, not {typed!r:.50}.")
    return kind(re.sub("[, ]", "", typed))


def crawl_params() -> dict[str, Param]:
    """What a user fills in."""
    # fmt: off
    return {
        "crawl_id": _field("crawl", "string", "Crawl id",
                           "Names the crawl and its folder. An earlier id continues that crawl, which keeps what it "
                           "was told: a field that you leave at its default changes nothing."),
        "seeds": _field("", ["string", "array", "null"], "Seeds",
                        "URLs, one a line; or the path of a seed file or folder below include/. "
                        "Empty: those that the crawl has stored."),
        "depth": _number(int, "Depth", "1 fetches only the seeds, 2 also their links, and so on. Empty: no limit.", 1),
        "rounds": _number(int, "Rounds", "The most rounds of one run. Empty: until nothing is due.", 1),
        "top_n": _number(int, "topN", f"The most URLs in a round. Empty: {DEFAULT_TOP_N:,}.", 1),
        "scope": _field("hosts", "string", "Scope",
                        "Where links may lead: to the seeds' hosts, their domains, their folders (path), or anywhere.",
                        enum=list(SCOPES)),
        "include": _field(None, ["array", "null"], "Include",
                          "Follow only links that match one of these, one a line, such as /docs/*. Empty: all.",
                          items=_TEXT),
        "exclude": _field(None, ["array", "null"], "Exclude",
                          "Leave out URLs that match one of these, such as *.pdf.", items=_TEXT),
        "max_pages": _number(int, "Most pages", "The most pages that the crawl holds. Empty: no limit.", 1),
        "render": _field("off", "string", "Render",
                         "Which pages go through a browser: none, those that need one (auto), or all.",
                         enum=list(RENDER_MODES)),
        "assets": _field(False, "boolean", "Assets",
                         "Also fetch images, styles, scripts and fonts, so that the archive replays."),
        "check_links": _field(False, "boolean", "Check links",
                              "Also check the links and embedded files that the crawl would not fetch."),
        "delay": _number(float, "Delay",
                         "Seconds between a response and the next request to that host, such as 0.5. Empty: 1.", 0),
        "engine": _field("local", "string", "Engine",
                         "local runs the jobs on the worker. hadoop needs the crawls' root on HDFS.",
                         enum=list(ENGINES)),
        "tune": _field("continuous", "string", "Tuning",
                       "Learn from every round, from every fifth, or not at all. It never changes politeness.",
                       enum=list(TUNING_MODES)),
        "index": _field(False, "boolean", "Index", "Bring the search index up to date when the crawl has ended."),
        "revisit": _number(int, "Revisit",
                           "Ask again for at most so many stored pages, due or not: those whose visit is worth most. "
                           "The crawl keeps this budget until you put revisit under Unset.", 0),
        "refetch": _field(False, "boolean", "Refetch", "Download every known URL again, due or not."),
        "refetch_matching": _field(None, ["string", "null"], "Refetch matching",
                                   "Download again the known URLs that match this regular expression."),
        "add_days": _number(float, "Add days", "Also fetch what falls due in so many days."),
        "settings": _field({}, ["object", "null"], "Settings",
                           'Such as {"http.agent.name": "examplebot"}. `crawltune settings` lists them.'),
        "unset": _field(None, ["array", "null"], "Unset",
                        "Stored fields or settings that return to their defaults, one a line, such as depth.",
                        items=_TEXT),
    }
    # fmt: on


def chain_params() -> dict[str, Param]:
    """What a round's run is told by the run that starts it."""
    # fmt: off
    fields = {
        "chain": (None, ["string", "null"], "Names this chain of runs."),
        "step": (1, "integer", "This run's depth."),
        "previous_run_id": (None, ["string", "null"], "The run whose `tune` chose the job conf."),
        "parent": (None, ["array", "null"], "The DAG and the run that wait for this chain."),
        "definition": (None, ["string", "null"], "The crawl definition that gives the seeds and settings."),
        "interval": (None, ["array", "null"], "The data interval, in seconds since 1970."),
        "named": (None, ["array", "null"], "The params that count as given, even at their defaults."),
    }
    # fmt: on
    section = "Set by the run that starts this one"
    return {
        name: Param(default, type=kind, description=text, section=section)
        for name, (default, kind, text) in fields.items()
    }


@cache
def defaults() -> Json:
    return {name: param.value for name, param in (crawl_params() | chain_params()).items()}


def of_run(context: Any) -> Json:
    """A DAG run's params. Its conf names only some of them if a program started it, and then each is meant."""
    params, conf = dict(context["params"]), context["dag_run"].conf or {}
    params |= {name: _as_number(name, params[name]) for name in _NUMBERS if name in params}
    fields = crawl_params()
    is_form = all(name in conf for name, value in defaults().items() if name in fields and value not in _EMPTY)
    named = [name for name, value in conf.items() if name in fields and value is not None]
    named = [name for name in named if name not in _NUMBERS or params.get(name) is not None]
    return params if is_form else params | {"named": named}
