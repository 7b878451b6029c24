"""The dashboard's routes. They change nothing, and show a crawl only to a login that may read its DAG."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Annotated
from urllib.parse import urlencode

from airflow.api_fastapi.core_api.security import GetUserDep, requires_access_dag, requires_authenticated
from airflow.models import DagRun
from airflow.utils.session import create_session
from fastapi import Depends, FastAPI, HTTPException, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError

from crawltune.airflow.connections import located, with_metadata_store
from crawltune.airflow.definitions import definition_files, read_definition
from crawltune.airflow.form import input_folders
from crawltune.airflow.links import run_url, ui_path
from crawltune.airflow.section import definitions_folder, site_settings
from crawltune.config import Settings
from crawltune.config.resolver import for_reading
from crawltune.errors import BadInputError, CrawlError, describe
from crawltune.report.web import browsing, pages
from crawltune.report.web.html import message_page
from crawltune.report.web.view import CrawlView
from crawltune.storage.catalog.folder import latest, locate
from crawltune.storage.fs import Files, open_files
from crawltune.storage.history.run_log import starting_notes
from crawltune.storage.history.run_notes import read_note

FORM_DAG = "crawl"
NOTED_RUNS = 5  # among which a crawl's DAG is looked for

app = FastAPI(dependencies=[Depends(requires_authenticated())], docs_url=None, redoc_url=None, openapi_url=None)


def _defined(site: Settings) -> dict[str, Settings]:
    """A definition may keep its crawl under another root."""
    found = {}
    for folder in (*input_folders(site), str(definitions_folder())):
        for path in (*definition_files(folder), *definition_files(Path(folder, "crawls"))):
            with suppress(BadInputError):
                found[path.stem] = Settings(site.given | read_definition(path).settings)
    return found


def _files(crawl_id: str, settings: Settings) -> Files:
    return open_files(located(locate(None, crawl_id, settings), settings))


def _dag_of(crawl_id: str, files: Files, is_defined: bool) -> str:
    """The DAG that last ran it. The form may name any crawl, so a definition's does not become the form's by that."""
    default = f"recrawl_{crawl_id}" if is_defined else FORM_DAG
    with suppress(CrawlError, OSError):
        last = manifest.run.number if (manifest := latest(files)) and manifest.run else 0
        named = (read_note(files, number).dag_id for number in range(last, max(0, last - NOTED_RUNS), -1))
        first = (note.dag_id for note in ([] if last else starting_notes(files)))
        return default if is_defined else next(filter(None, chain(named, first)), default)
    return default


def dag_run_state(dag_id: str, run_id: str) -> str | None:
    """Marking a run as failed runs none of its tasks, so only Airflow knows of it."""
    with suppress(SQLAlchemyError), create_session(scoped=False) as session:
        state = session.scalar(select(DagRun.state).where(DagRun.dag_id == dag_id, DagRun.run_id == run_id))
        return str(state) if state else None
    return None


def _message(request: Request, words: str, status: int) -> HTMLResponse:
    home = f"{request.scope.get('root_path', '')}/"
    return HTMLResponse(message_page(words, home, has_tabs=hasattr(request.state, "has_crawl")), status)


@app.get("/")
def crawl_list(request: Request, user: GetUserDep) -> HTMLResponse:
    site = site_settings()
    root = open_files(located(site.storage.root, site))
    defined = _defined(site)
    crawls = {}
    for name, settings in ({entry.name: site for entry in root.list("") if entry.is_folder} | defined).items():
        with suppress(CrawlError, HTTPException):  # not a crawl's name, on a cluster that is away, or not this user's
            files = _files(name, settings)
            requires_access_dag("GET", param_dag_id=_dag_of(name, files, name in defined))(request, user)
            crawls[name] = files
    return HTMLResponse(pages.list_page(root.location, crawls, run_url, dag_run_state))


@app.get("/crawls/{crawl_id}")
def crawl(
    crawl_id: str,
    request: Request,
    user: GetUserDep,
    view: str = "",
    q: str = "",
    page: Annotated[int, Query(ge=1, le=10**9)] = 1,
    run: Annotated[int | None, Query(ge=1)] = None,
    url: str = "",
    status: str = "",
    host: str = "",
    kind: str = "",
) -> HTMLResponse:
    site = site_settings()
    defined = _defined(site)
    files = _files(crawl_id, given := defined.get(crawl_id, site))
    requires_access_dag("GET", param_dag_id=_dag_of(crawl_id, files, crawl_id in defined))(request, user)
    settings = for_reading(files, given)
    shown = CrawlView(files, run_url, dag_run_state)
    request.state.has_crawl = True
    views: dict[str, Callable[[], str]] = {
        "overview": lambda: pages.crawl_page(shown, with_metadata_store(settings)),
        "stamp": lambda: shown.stamp,
        "search": lambda: browsing.search_page(shown, settings, q, page),
        "failures": lambda: browsing.failures_page(shown, page),
        "pages": lambda: browsing.pages_page(shown, status, host, url, page),
        "page": lambda: browsing.record_page(shown, settings, url),
        "changes": lambda: browsing.changes_page(shown, run, kind, page),
    }
    if (name := view or ("search" if q.strip() else "overview")) not in views:
        raise BadInputError(f"There is no view {name!r:.50}.")
    return HTMLResponse(views[name]())


@app.middleware("http")
async def never_cached(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
    response = await answer(request)
    response.headers["Cache-Control"] = "no-store"
    return response


@app.exception_handler(HTTPException)
def refusal(request: Request, error: HTTPException) -> Response:
    """A browser is sent to the login. An expired token counts as none."""
    is_logged_out = error.status_code == 401 or "token" in str(error.detail).lower()
    if is_logged_out and "text/html" in request.headers.get("accept", ""):
        return RedirectResponse(f"{ui_path()}/api/v2/auth/login?{urlencode({'next': str(request.url)})}", 303)
    words = "Log in to see the crawls." if is_logged_out else "You may not read the DAG that runs this crawl."
    return _message(request, words, error.status_code)


@app.exception_handler(404)
def no_such_page(request: Request, _: Exception) -> HTMLResponse:
    return _message(request, "There is no such page.", 404)


@app.exception_handler(RequestValidationError)
def bad_address(request: Request, error: RequestValidationError) -> HTMLResponse:
    first = error.errors()[0]
    return _message(request, f"This address has a bad {first['loc'][-1]}: {first['msg']}.", 422)


@app.exception_handler(CrawlError)
@app.exception_handler(OSError)
def failure(request: Request, error: Exception) -> HTMLResponse:
    message = describe(error) if isinstance(error, OSError) else str(error)
    return _message(request, message, 404 if isinstance(error, BadInputError) else 500)
