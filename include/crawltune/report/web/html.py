"""Renders the templates. A page needs no other file, all text in it is escaped, and only our own script may run."""

from __future__ import annotations

import json
import re
from base64 import b64encode
from functools import cache
from hashlib import sha256
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from crawltune.report import accuracy
from crawltune.report.advice import without_flags
from crawltune.report.failures import shown_status
from crawltune.report.runs import found_in_words, outcome_in_words
from crawltune.report.web.diffs import marked_lines
from crawltune.report.web.tuning import job_time
from crawltune.storage.catalog.folder import name_of
from crawltune.storage.fs import Files
from crawltune.support.words import counted, plain_time


def _link(view: str, **values: object) -> str:
    """To another view of the same crawl."""
    return "?" + urlencode({"view": view} | {name: value for name, value in values.items() if value}, errors="replace")


def _advice(text: str, is_served: object = False) -> Markup:
    shown = escape(without_flags(text) if is_served else text)
    return Markup(re.sub(r"`([\w.:= -]+)`", r"<code>\1</code>", str(shown)))


@cache
def _environment() -> Environment:
    loader = PackageLoader("crawltune.report.web")
    made = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    made.filters |= {"duration": job_time, "counted": counted, "error": accuracy.error_in_words}
    made.filters |= {"number": "{:,}".format, "plain_time": plain_time, "advice": _advice, "marked": marked_lines}
    made.filters["truncated"] = lambda value: (
        value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    )[:500]
    made.globals |= {"link": _link, "shown_status": shown_status}
    made.globals |= {"found_in_words": found_in_words, "outcome_in_words": outcome_in_words}
    script = loader.get_source(made, "dashboard.js")[0]
    made.globals |= {"script": Markup(script), "script_digest": b64encode(sha256(script.encode()).digest()).decode()}
    return made


def render(template: str, **values: Any) -> str:
    """A page with a `stamp` keeps itself up to date: whenever its crawl has another, or always if it is empty."""
    return (
        _environment()
        .get_template(f"{template}.html.jinja")
        .render({"stamp": None, "served": True} | values)
        .encode(errors="replace")
        .decode()
    )


def title_of(files: Files) -> str:
    return name_of(files.location)


def message_page(message: str, home: str, *, has_tabs: bool = False) -> str:
    return render("message", title=message, home=home, has_tabs=has_tabs)
