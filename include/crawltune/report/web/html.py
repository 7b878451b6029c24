"""Renders the templates. A page needs no script and no other file, and all text in it is escaped."""

from __future__ import annotations

import json
import re
from functools import cache
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from crawltune.report import accuracy
from crawltune.report.failures import shown_status
from crawltune.report.web.tuning import job_time
from crawltune.storage.catalog.folder import name_of
from crawltune.storage.fs import Files
from crawltune.support.words import counted, plain_time


def _link(view: str, **values: object) -> str:
    """To another view of the same crawl."""
    return "?" + urlencode({"view": view} | {name: value for name, value in values.items() if value}, errors="replace")


def _with_code(text: str) -> Markup:
    return Markup(re.sub(r"`([\w. -]+)`", r"<code>\1</code>", str(escape(text))))


@cache
def _environment() -> Environment:
    loader = PackageLoader("crawltune.report.web")
    made = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    made.filters |= {"duration": job_time, "counted": counted, "error": accuracy.error_in_words}
    made.filters |= {"number": "{:,}".format, "plain_time": plain_time, "code": _with_code}
    made.filters["truncated"] = lambda value: (
        value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    )[:500]
    made.globals |= {"link": _link, "shown_status": shown_status}
    return made


def render(template: str, **values: Any) -> str:
    return (
        _environment()
        .get_template(f"{template}.html.jinja")
        .render({"refresh": False, "served": True} | values)
        .encode(errors="replace")
        .decode()
    )


def title_of(files: Files) -> str:
    return name_of(files.location)


def message_page(message: str) -> str:
    return render("base", title=message)
