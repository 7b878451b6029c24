"""What a round's fetch has found out about its hosts, as far as that bears on reading their pages."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import pyarrow.compute as pc

from crawltune.engines.params import Setup
from crawltune.model.files import DataFile
from crawltune.model.host import Host
from crawltune.storage import parquet
from crawltune.storage.catalog.snapshot import Tables
from crawltune.storage.records import to_records
from crawltune.storage.schemas import HOST
from crawltune.storage.tables.hosts import SMALL_COLUMNS
from crawltune.support import batches
from crawltune.urls.domains import Scope, scope_of
from crawltune.urls.homes import Homes, is_part

_OF_SCOPE = ("host", "seed", "homes", "in_scope")


class Circumstances(NamedTuple):
    scope: Scope
    homes: Homes
    troubled: dict[str, Host]  # the hosts that this run has seen in an outage


def _scope(reach: str, tables: Tables, visited: list[Host]) -> tuple[Scope, Homes]:
    if reach == "anywhere":
        return None, frozenset()
    stored = (rows.filter(rows["in_scope"]) for rows in tables.hosts.scan(_OF_SCOPE))
    hosts = {name: (is_named, homes) for rows in stored for name, is_named, homes, _ in batches.rows(rows)}
    hosts |= {host.host: (host.seed, host.homes) for host in visited if host.in_scope and host.host not in hosts}
    confined = {name: homes.split() for name, (is_named, homes) in hosts.items() if not is_named and is_part(homes)}
    whole = frozenset(name for name in hosts if name not in confined)
    return scope_of(reach, whole), frozenset(home for homes in confined.values() for home in homes)


def circumstances(setup: Setup, tables: Tables, visited: Sequence[DataFile]) -> Circumstances:
    """`visited` holds the hosts as the fetch left them."""
    read = (rows for file in visited for rows in parquet.read(tables.files, file.path, HOST, SMALL_COLUMNS))
    telling = (rows.filter(pc.or_kleene(rows["in_scope"], pc.is_valid(rows["outage"]))) for rows in read)
    hosts = [host for rows in telling for host in to_records(Host, rows)]
    troubled = {host.host: host for host in hosts if host.outage and host.outage_run == setup.run.number}
    return Circumstances(*_scope(setup.settings.scope.reach, tables, hosts), troubled)
