"""Ends with 1 unless every part of an Airflow is alive: `python -m dev.airflow_health http://127.0.0.1:8080`.

Airflow's health page has the status 200 whatever it says, so a check must read it.
"""

from __future__ import annotations

import json
import sys
import urllib.request

PARTS = ("metadatabase", "scheduler", "dag_processor", "triggerer")


def faults(url: str) -> list[str]:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(f"{url}/api/v2/monitor/health", timeout=10) as answer:
            health = json.load(answer)
    except (OSError, ValueError) as error:
        return [f"The API server does not answer: {error}"]
    # A part that has never started has no status.
    return [f"The {part} is not healthy." for part in PARTS if (health.get(part) or {}).get("status") != "healthy"]


if __name__ == "__main__":
    sys.exit("\n".join(faults(sys.argv[1])) or None)
