"""Finds the browser, without loading anything."""

from __future__ import annotations

import shutil
from importlib.util import find_spec

from crawltune.config import Settings
from crawltune.errors import BadInputError
from crawltune.support.extras import how_to_install

_PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")


def find_browser(settings: Settings) -> str:
    """Its path. The error says how to install what is missing."""
    named = settings.rendering.browser
    path = next(filter(None, map(shutil.which, [named] if named else _PROGRAMS)), None)
    missing = [] if find_spec("playwright") else [f"Playwright ({how_to_install('render')})"]
    if not path:
        place = f"{named} is no program" if named else "none is on PATH"
        missing.append(f"Chromium ({place}: `apt install chromium`, or give its path in render.browser)")
    if missing or not path:
        raise BadInputError(f"--render {settings.rendering.mode} needs {' and '.join(missing)}.")
    return path
