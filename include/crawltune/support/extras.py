"""The command that installs an extra's libraries."""

from __future__ import annotations

import re
import shlex
import sys
from importlib.util import find_spec


def requirements_of(extra: str) -> list[str]:
    """Empty if crawltune runs from its source, without being installed."""
    from importlib import metadata  # which takes 20 ms to load

    try:
        listed = metadata.requires("crawltune") or ()
    except metadata.PackageNotFoundError:
        return []
    return [each.partition(";")[0].strip() for each in listed if re.search(f"extra == .{extra}.$", each)]


def how_to_install(extra: str) -> str:
    """For this very Python. It names the libraries, since no package registry has crawltune itself."""
    python = shlex.quote(sys.executable)
    install = f"{python} -m pip install" if find_spec("pip") else f"uv pip install --python {python}"
    if libraries := requirements_of(extra):
        return f"`{install} {shlex.join(libraries)}`"
    return f"`{install} '.[{extra}]'` in crawltune's checkout"
