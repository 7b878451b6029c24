"""Functions of the user's that a setting names."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

from crawltune.errors import BadInputError
from crawltune.settings.load import Settings


def user_function(settings: Settings, name: str) -> Callable[..., Any]:
    module, _, function = settings[name].partition(":")
    try:
        found = getattr(importlib.import_module(module), function)
    except Exception as error:  # importing runs the user's code
        raise BadInputError(
            f"Cannot load {settings[name]} ({name}): {type(error).__name__}: {error}. Is its folder in PYTHONPATH?"
        ) from None
    if not callable(found):
        raise BadInputError(f"{settings[name]} ({name}) is not a function.")
    return found  # type: ignore[no-any-return]
