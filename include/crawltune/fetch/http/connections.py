"""How many hosts may keep a connection open between their requests."""

from __future__ import annotations

import resource

from crawltune.fetch.http.dns import AT_ONCE

MOST_KEPT = 1024  # one with TLS holds a third of a megabyte
_OTHER_FILES = 100


def places_to_keep(requests: int) -> int:
    """Raises this process's limit on open files as far as is useful, and shares out what is left of it."""
    taken = 2 * requests + AT_ONCE + _OTHER_FILES  # a request has a socket, and may have a file for its body
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = taken + 2 * MOST_KEPT  # a host may answer on two ports
    if 0 <= soft < wanted:
        soft = wanted if hard < 0 else min(wanted, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    return MOST_KEPT if soft < 0 else max(0, min(MOST_KEPT, (soft - taken) // 2))
