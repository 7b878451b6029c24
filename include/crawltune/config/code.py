"""How a setting names the user's code, and how that code travels to a task."""

from __future__ import annotations

import base64
import re
import sys
from pathlib import Path
from typing import NamedTuple

from crawltune.errors import BadInputError

NAME = r"[\w.-]+|[\w.]+:\w+|.+?\.py:\w+"  # of an entry point, in a module, or in a file
PICKLED = "__callable__"  # in a module's place: the setting's source is the object itself
BETWEEN_SOURCES = "\0"  # which no Python file holds
DESTINATION = "index.destination"
IN_DRIVER: dict[str, object] = {}  # a destination does not travel, and its user wants that very object filled
_ITEM = re.compile(rf"\s*({NAME})\s*(?:,|$)")


class Code(NamedTuple):
    setting: str
    name: str
    source: str = ""  # the text of its file, or the pickled object

    @property
    def path(self) -> str:
        place = self.name.rpartition(":")[0]
        return place if place.endswith(".py") else ""

    @property
    def label(self) -> str:
        return f"{Path(self.name).name.removeprefix(f'{PICKLED}:')} ({self.setting})"


def names_in(value: object) -> list[str]:
    return _ITEM.findall(str(value))


def code_of(setting: str, given: object) -> Code:
    """What another process can import goes by its name, and so can be stored. Anything else travels by value."""
    module, name = getattr(given, "__module__", ""), getattr(given, "__name__", type(given).__name__)
    found = None if module == "__main__" else sys.modules.get(module)
    is_importable = found is not None and _is_importable(module)
    if is_importable and getattr(found, name, None) is given:
        return Code(setting, f"{module}:{name}")
    spelled = f"{PICKLED}:{re.sub(r'[^A-Za-z0-9_]', '', name)}"
    if setting == DESTINATION:
        IN_DRIVER[str(id(given))] = given
        return Code(setting, spelled, str(id(given)))
    import cloudpickle

    try:
        if found is not None and not is_importable:
            cloudpickle.register_pickle_by_value(found)
        pickled = cloudpickle.dumps(given)
    except Exception as error:
        raise BadInputError(
            f"{name} ({setting}) cannot be sent to the processes that run the jobs: {error}. "
            "Open files and connections inside it, or name it as file.py:name."
        ) from None
    return Code(setting, spelled, base64.b64encode(pickled).decode())


def _is_importable(module: str) -> bool:
    """A test runner or Airflow loads files under names that no fresh interpreter would find."""
    top = module.partition(".")[0]
    return any(finder.find_spec(top, None) for finder in sys.meta_path if hasattr(finder, "find_spec"))
