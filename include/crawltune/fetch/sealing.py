"""Encrypts a login's session under its own password, so that later rounds have it and the crawl's readers do not."""

from __future__ import annotations

import base64
import hashlib
import json
from functools import lru_cache

from cryptography.fernet import Fernet, InvalidToken

from crawltune.fetch.access import FormLogin


@lru_cache(1024)
def _cipher(secret: str, salt: str) -> Fernet:
    """The key is slow to make, so that the stored text is a poor help in guessing the password."""
    key = hashlib.scrypt(secret.encode(), salt=salt.encode(), n=1 << 15, r=8, p=1, maxmem=64 << 20, dklen=32)
    return Fernet(base64.urlsafe_b64encode(key))


def _cipher_for(login: FormLogin, run_started: float) -> Fernet:
    return _cipher(json.dumps(login.fields, sort_keys=True), f"{login.site} {run_started}")


def seal(data: bytes, login: FormLogin, run_started: float) -> str:
    return _cipher_for(login, run_started).encrypt(data).decode()


def unseal(sealed: str, login: FormLogin, run_started: float) -> bytes | None:
    """None if it is another run's, or the password has changed."""
    try:
        return _cipher_for(login, run_started).decrypt(sealed)
    except InvalidToken:
        return None
