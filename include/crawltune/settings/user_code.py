"""Functions of the user's that a setting names."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from crawltune.errors import BadInputError
from crawltune.settings.load import Settings, read_text


def _module(settings: Settings, name: str) -> ModuleType:
    place = str(settings[name]).rpartition(":")[0]
    if not place.endswith(".py"):
        return importlib.import_module(place)
    source = settings.given.get(f"{name}.source") or read_text(place, name)
    module = sys.modules[f"crawltune_{name}"] = ModuleType(f"crawltune_{name}")
    exec(compile(str(source), place, "exec"), vars(module))
    return module


def user_function(settings: Settings, name: str) -> Callable[..., Any]:
    try:
        found = getattr(_module(settings, name), str(settings[name]).rpartition(":")[2])
    except BadInputError:
        raise
    except Exception as error:  # importing runs the user's code
        raise BadInputError(f"Cannot load {settings[name]} ({name}): {type(error).__name__}: {error}.") from None
    if not callable(found):
        raise BadInputError(f"{settings[name]} ({name}) is not a function.")
    return found  # type: ignore[no-any-return]
