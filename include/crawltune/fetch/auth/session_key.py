"""The key under which the cookies of a user's own session are stored. It lies outside the crawl's folder."""

from __future__ import annotations

import os
import secrets
from contextlib import suppress
from functools import cache

from crawltune.config.trust import state_folder


@cache
def session_key() -> str:
    """A session may hold no secret that we can read, so the key cannot be made from one."""
    key = secrets.token_hex(32)
    with suppress(OSError, RuntimeError):  # for a user without a home folder, it lasts as long as this process
        path = state_folder() / "session.key"
        path.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError), open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            file.write(key)
        return path.read_text() or key
    return key
