"""crawltune's DAGs, operators and pages. No other part of the package imports Airflow.

Airflow imports this package to find the provider, while it is itself half imported. So each name loads when it is used.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from crawltune.airflow.assets import crawl_asset
    from crawltune.airflow.dags import check_definitions, crawl_dag, recrawl_dag, recrawl_dags, round_dag
    from crawltune.airflow.one_file import all_dags
    from crawltune.airflow.operators import StageOperator

__all__ = [
    "StageOperator",
    "all_dags",
    "check_definitions",
    "crawl_asset",
    "crawl_dag",
    "recrawl_dag",
    "recrawl_dags",
    "round_dag",
]
_MODULES = {"StageOperator": "operators", "all_dags": "one_file", "crawl_asset": "assets"}  # or else dags


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES.get(name, 'dags')}"), name)
