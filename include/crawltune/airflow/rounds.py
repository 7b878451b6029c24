"""The runs of the round DAG that make up one chain."""

from __future__ import annotations

from typing import Any


def round_run_id(chain: str, depth: int) -> str:
    return f"{chain}__depth_{depth}"


def is_going(airflow: Any, dag_id: str, run_id: str) -> bool:
    return bool(airflow.get_dr_count(dag_id, run_ids=[run_id], states=["running", "queued"]))


def last_depth(airflow: Any, dag_id: str, chain: str, first: int) -> int | None:
    """None if the chain has no run."""
    depth = first - 1
    stride = 1
    while stride:
        if airflow.get_dr_count(dag_id, run_ids=[round_run_id(chain, depth + stride)]):
            depth += stride
            stride *= 2
        else:
            stride //= 2
    return depth if depth >= first else None
