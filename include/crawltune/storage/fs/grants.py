"""What it takes to open a store, beyond its URL: keys, certificates, headers.

A URL is shown and stored, so none of this may be part of it. It lies in the environment, which workers inherit.
"""

from __future__ import annotations

import os

import msgspec

VARIABLE = "CRAWLTUNE_GRANTS"
SITES = "sites"  # in a store's place, for the sites that are crawled


class Grant(msgspec.Struct, omit_defaults=True):
    """Certificates are the text of their files, since another machine may lack those."""

    authorities: str = ""
    verifies: bool = True
    client_certificate: str = ""  # with its key
    headers: dict[str, str] = {}
    gateway: str = ""  # the path in front of /webhdfs/v1
    aws: dict[str, str] = {}  # AWS_* variables
    sites: dict[str, dict[str, object]] = {}  # as in http.auth.file


def granted() -> dict[str, Grant]:
    return msgspec.json.decode(os.environ.get(VARIABLE) or "{}", type=dict[str, Grant])


def grant_for(store: str) -> Grant:
    """`store` is a NameNode's host:port, or s3://bucket."""
    return granted().get(store) or Grant()


def grant(stores: dict[str, Grant]) -> None:
    os.environ[VARIABLE] = msgspec.json.encode(granted() | stores).decode()
