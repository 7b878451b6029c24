"""Encrypts a host's session under its own credentials, so that later rounds have it and the crawl's readers do not."""

from __future__ import annotations

import base64
import hashlib
from functools import lru_cache

from cryptography.fernet import Fernet, InvalidToken


@lru_cache(1024)
def _cipher(secret: str, run_started: float) -> Fernet:
    """The key is slow to make, so that the stored text is a poor help in guessing the password."""
    salt = str(run_started).encode()
    key = hashlib.scrypt(secret.encode(), salt=salt, n=1 << 15, r=8, p=1, maxmem=64 << 20, dklen=32)
    return Fernet(base64.urlsafe_b64encode(key))


def seal(data: bytes, secret: str, run_started: float) -> str:
    return _cipher(secret, run_started).encrypt(data).decode()


def unseal(sealed: str | None, secret: str, run_started: float) -> bytes | None:
    """None if it is another run's, or the password has changed."""
    try:
        return _cipher(secret, run_started).decrypt(sealed) if sealed else None
    except InvalidToken:
        return None
