"""The params of a round's DAG run."""

from __future__ import annotations

from typing import Any

from airflow.sdk import Param

from crawltune.settings.table import DEFAULT_TOP_N, ENGINES, TUNING_MODES

CONNECTED_HDFS = "hdfs:///"  # a path that leaves the NameNode to an Airflow connection


def seeds_of(params: Any) -> str | list[str]:
    """Seed lines, or a single source. The form gives a list even for one path, and keeps blank lines."""
    seeds = params["seeds"]
    lines = seeds.splitlines() if isinstance(seeds, str) else [str(line) for line in seeds]
    filled = [line.strip() for line in lines if line.strip()]
    return filled[0] if len(filled) == 1 else lines


def crawl_params() -> dict[str, Any]:
    """What a user fills in."""
    return {
        "crawl_id": Param(
            "crawl", type="string", title="Crawl id", description="The crawl's folder under storage.root."
        ),
        "seeds": Param(
            [],
            type=["array", "string"],
            title="Seeds",
            description="URLs, one a line; or the path of a seed file or folder.",
        ),
        "depth": Param(
            None,
            type=["integer", "null"],
            minimum=1,
            title="Depth",
            description="The most rounds. Empty: until nothing is due.",
        ),
        "top_n": Param(DEFAULT_TOP_N, type="integer", minimum=1, title="topN", description="The most URLs in a round."),
        "engine": Param("local", type="string", enum=list(ENGINES), title="Engine", description="What runs the jobs."),
        "tune": Param(
            "continuous", type="string", enum=list(TUNING_MODES), title="Tuning", description="How rounds are tuned."
        ),
        "settings": Param(
            {},
            type=["object", "null"],
            title="Settings",
            description='Such as {"fetcher.server.delay": 2}. `crawltune settings` lists them.',
        ),
    }


def chain_params() -> dict[str, Any]:
    """What one round's run tells the next."""
    section = "Set by the previous round"
    return {
        "chain": Param(None, type=["string", "null"], section=section, description="Names this chain of runs."),
        "step": Param(1, type="integer", minimum=1, section=section, description="This run's depth."),
        "previous_run_id": Param(
            None, type=["string", "null"], section=section, description="The run whose `tune` chose the job conf."
        ),
    }
