"""The plugin that mounts the dashboard."""

from __future__ import annotations

import sys
from typing import Any, ClassVar

from airflow.plugins_manager import AirflowPlugin

from crawltune.airflow.links import ui_path
from crawltune.airflow.preload import preload_if_asked

PREFIX = "/crawltune"


async def _app(scope: Any, receive: Any, send: Any) -> None:
    """Every Airflow process loads its plugins, and only the API server should pay for importing the pages."""
    from crawltune.airflow.dashboard import app

    await app(scope, receive, send)


class CrawltunePlugin(AirflowPlugin):
    name = "crawltune"
    fastapi_apps: ClassVar[list[Any]] = [{"app": _app, "url_prefix": PREFIX, "name": "crawltune"}]  # type: ignore[misc]
    external_views: ClassVar[list[Any]] = [  # type: ignore[misc]
        {
            "name": "Crawls",
            "href": f"{ui_path()}{PREFIX}/",
            "destination": "nav",
            "url_route": "crawls",
        }
    ]

    @classmethod
    def on_load(cls, *args: Any, **kwargs: Any) -> None:
        preload_if_asked(sys.argv)
