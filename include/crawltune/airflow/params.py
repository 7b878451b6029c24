"""The trigger form, and what one run tells another."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from airflow.sdk import Param

from crawltune.model.run import Interval
from crawltune.model.values import Json, Value
from crawltune.settings.table import DEFAULT_TOP_N, ENGINES, RENDER_MODES, SCOPE_PARAMS, TUNING_MODES
from crawltune.storage.recipe import Options

SCOPES: dict[str, dict[str, Value]] = {
    "hosts": {},
    "domains": {"db.ignore.external.links.mode": "byDomain"},
    "path": {"urlfilter.scope": "path"},
    "anywhere": {"db.ignore.external.links": False},
}
_TEXT = {"type": "string"}


@dataclass(frozen=True)
class RoundParams:
    """The values of `crawl_params` and `chain_params`."""

    crawl_id: str
    seeds: str | list[Any] | None
    depth: int | None
    top_n: int
    scope: str
    include: list[str] | None
    exclude: list[str] | None
    max_pages: int | None
    render: str
    assets: bool
    delay: float | None
    engine: str
    tune: str
    index: bool
    refetch: bool
    settings: Mapping[str, object] | None
    chain: str | None
    step: int
    previous_run_id: str | None
    parent: list[str] | None
    definition: str | None
    interval: list[float] | None
    repeats: bool

    @property
    def has_seeds(self) -> bool:
        return bool("".join(map(str, self.seeds or "")).strip())

    @property
    def options(self) -> Options:
        return Options(self.depth, self.top_n, self.index, self.engine, self.tune)

    @property
    def as_settings(self) -> dict[str, object]:
        """Of the fields that stand for a setting, those that are filled in."""
        globs = {name: getattr(self, name) for name in ("include", "exclude")}
        limits = {SCOPE_PARAMS[name]: lines for name, lines in globs.items() if "".join(lines or "").strip()}
        limits[SCOPE_PARAMS["max_pages"]] = self.max_pages
        limits[SCOPE_PARAMS["render"]] = self.render != "off" and self.render
        limits[SCOPE_PARAMS["assets"]] = self.assets
        delay = {} if self.delay is None else {"fetcher.server.delay": self.delay}
        return {**SCOPES[self.scope], **delay, **{name: value for name, value in limits.items() if value}}

    @property
    def data_interval(self) -> Interval | None:
        return (self.interval[0], self.interval[1]) if self.interval else None


def _field(default: Any, kind: str | list[str], title: str, description: str, **rules: Any) -> Param:
    return Param(default, type=kind, title=title, description=description, **rules)


def crawl_params() -> dict[str, Param]:
    """What a user fills in."""
    # fmt: off
    return {
        "crawl_id": _field("crawl", "string", "Crawl id",
                           "Names the crawl and its folder. Use an earlier id to continue that crawl."),
        "seeds": _field("", ["string", "array", "null"], "Seeds",
                        "URLs, one a line; or the path of a seed file or folder below include/. "
                        "Empty: repeat that crawl with its stored seeds and settings."),
        "depth": _field(None, ["integer", "null"], "Depth",
                        "The most rounds; 1 fetches only the seeds. Empty: until nothing is due.", minimum=1),
        "top_n": _field(DEFAULT_TOP_N, "integer", "topN", "The most URLs in a round.", minimum=1),
        "scope": _field("hosts", "string", "Scope",
                        "Where links may lead: to the seeds' hosts, their domains, their folders (path), or anywhere.",
                        enum=list(SCOPES)),
        "include": _field(None, ["array", "null"], "Include",
                          "Follow only links that match one of these, one a line, such as /docs/*. Empty: all.",
                          items=_TEXT),
        "exclude": _field(None, ["array", "null"], "Exclude",
                          "Leave out URLs that match one of these, such as *.pdf.", items=_TEXT),
        "max_pages": _field(None, ["integer", "null"], "Most pages",
                            "The most pages that the crawl holds. Empty: no limit.", minimum=1),
        "render": _field("off", "string", "Render",
                         "Which pages go through a browser: none, those that need one (auto), or all.",
                         enum=list(RENDER_MODES)),
        "assets": _field(False, "boolean", "Assets",
                         "Also fetch images, styles, scripts and fonts, so that the archive replays."),
        "delay": _field(None, ["number", "null"], "Delay",
                        "Seconds between a response and the next request to that host. Empty: 1.", minimum=0),
        "engine": _field("local", "string", "Engine",
                         "local runs the jobs on the worker. hadoop needs the crawls' root on HDFS.",
                         enum=list(ENGINES)),
        "tune": _field("continuous", "string", "Tuning",
                       "Learn from every round, from every fifth, or not at all. It never changes politeness.",
                       enum=list(TUNING_MODES)),
        "index": _field(False, "boolean", "Index", "Bring the search index up to date when the crawl has ended."),
        "refetch": _field(False, "boolean", "Refetch", "Download every known URL again, due or not."),
        "settings": _field({}, ["object", "null"], "Settings",
                           'Such as {"http.agent.name": "examplebot"}. `crawltune settings` lists them.'),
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
        "repeats": (False, "boolean", "Whether the chain goes by the crawl's stored settings."),
    }
    # fmt: on
    section = "Set by the run that starts this one"
    return {
        name: Param(default, type=kind, description=text, section=section)
        for name, (default, kind, text) in fields.items()
    }


def defaults() -> Json:
    return {name: param.value for name, param in (crawl_params() | chain_params()).items()}
