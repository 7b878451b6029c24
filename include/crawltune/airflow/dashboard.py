"""The dashboard's routes. They need a login that may read DAGs, and change nothing."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from airflow.api_fastapi.core_api.security import requires_access_dag
from fastapi import Depends, FastAPI, Query, Request
from fastapi.responses import HTMLResponse

from crawltune.airflow.connections import located, with_metadata_store
from crawltune.airflow.definitions import definition_files, read_definition
from crawltune.airflow.form import input_folders
from crawltune.airflow.session import site_settings
from crawltune.errors import BadInputError, CrawlError, describe
from crawltune.report import pages
from crawltune.settings import Settings
from crawltune.storage.files import Files, open_files
from crawltune.storage.folder import locate

app = FastAPI(dependencies=[Depends(requires_access_dag("GET"))], docs_url=None, redoc_url=None, openapi_url=None)


def _defined(site: Settings) -> dict[str, Settings]:
    """A definition may keep its crawl under another root."""
    found = {}
    for folder in input_folders(site):
        for path in (*definition_files(folder), *definition_files(Path(folder, "crawls"))):
            with suppress(BadInputError):
                found[path.stem] = Settings(site.given | read_definition(path).settings)
    return found


def _files(crawl_id: str, settings: Settings) -> Files:
    return open_files(located(locate(None, crawl_id, settings), settings))


@app.get("/")
def crawl_list() -> HTMLResponse:
    site = site_settings()
    root = open_files(located(site.storage.root, site))
    known = {entry.name: site for entry in root.list("") if entry.is_folder} | _defined(site)
    crawls = {}
    for name, settings in known.items():
        with suppress(CrawlError):  # not a crawl's name, or on a cluster that is away
            crawls[name] = _files(name, settings)
    return HTMLResponse(pages.list_page(root.location, crawls))


@app.get("/crawls/{crawl_id}")
def crawl(crawl_id: str, q: str = "", page: int = Query(1, ge=1)) -> HTMLResponse:
    site = site_settings()
    settings = with_metadata_store(_defined(site).get(crawl_id, site))
    if q.strip():
        return HTMLResponse(pages.search_page(_files(crawl_id, settings), settings, q, page))
    return HTMLResponse(pages.crawl_page(_files(crawl_id, settings), settings, served=True))


@app.exception_handler(CrawlError)
@app.exception_handler(OSError)
def failure(_: Request, error: Exception) -> HTMLResponse:
    message = describe(error) if isinstance(error, OSError) else str(error)
    return HTMLResponse(pages.message_page(message), 404 if isinstance(error, BadInputError) else 500)
