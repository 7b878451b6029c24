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

    def on_load(self, *args: Any, **kwargs: Any) -> None:  # type: ignore[override]
        global unless_in_folder
        if str(self.source).startswith("$PLUGINS_FOLDER"):
            unless_in_folder = None
        preload_if_asked(sys.argv)


# The entry point. Airflow reads its plugins folder first, and reports an error if it then finds the same plugin again.
unless_in_folder: type[CrawltunePlugin] | None = CrawltunePlugin
