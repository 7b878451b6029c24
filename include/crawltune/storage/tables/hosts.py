"""The `host` table."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from crawltune.model.files import BucketFile
from crawltune.model.host import Host
from crawltune.policy.hints import date_precision
from crawltune.storage.records import to_records, to_table
from crawltune.storage.schemas import HOST
from crawltune.storage.tables.buckets import BucketTable
from crawltune.support import batches

SMALL_COLUMNS = [name for name in HOST.names if name not in ("robots", "cookies", "session", "renders")]


class HostTable(BucketTable[BucketFile]):
    name = "host"
    schema = HOST

    def records(self, buckets: Iterable[int] | None = None) -> Iterator[Host]:
        """Without their robots.txt and cookies."""
        for table in self.scan(SMALL_COLUMNS, buckets):
            yield from to_records(Host, table)

    def load(self, names: Collection[str]) -> dict[str, Host]:
        """A host that is not stored starts afresh."""
        hosts = {name: Host(name) for name in names}
        wanted = pa.array(list(names), pa.string())
        for table in self.scan(None, self.buckets_for(names), rows=1024):
            hosts.update({host.host: host for host in to_records(Host, table.filter(pc.is_in(table["host"], wanted)))})
        return hosts

    def marked(self, mark: str) -> frozenset[str]:
        """The hosts whose column `mark` is true."""
        tables = self.scan(("host", mark))
        return frozenset(host for table in tables for host in table["host"].filter(table[mark]).to_pylist())

    def date_precisions(self, bucket: int) -> dict[str, float]:
        """Of the hosts whose dates have been put to the test."""
        tables = self.scan(("host", "dates_checked", "dates_true"), [bucket])
        tested = (batches.rows(rows.filter(pc.field("dates_checked") > 0)) for rows in tables)
        return {host: date_precision(checked, true) for rows in tested for host, checked, true in rows}

    def seeds_and_sharers(self) -> tuple[frozenset[str], dict[str, list[str]]]:
        """The hosts that seeds name, and by domain those that hold shared cookies. A fetch needs both at its start."""
        seeds = set[str]()
        sharers: dict[str, list[str]] = {}
        for table in self.scan(("host", "seed", "cookie_domain")):
            seeds.update(table["host"].filter(table["seed"]).to_pylist())
            if table["cookie_domain"].null_count < len(table):
                for host, domain in batches.rows(table.select(["host", "cookie_domain"]).drop_null()):
                    sharers.setdefault(domain, []).append(host)
        return frozenset(seeds), sharers

    def put(self, bucket: int, hosts: Mapping[str, Host], attempt: str) -> BucketFile:
        """The bucket's next file, with these in place of the stored ones."""
        return self.apply(bucket, hosts, lambda old: hosts[old.host], attempt)

    def apply(self, bucket: int, names: Collection[str], change: Callable[[Host], Host], attempt: str) -> BucketFile:
        """The bucket's next file, with the named hosts changed or added."""
        touched = pa.table({"host": pa.array(sorted(names), pa.string())})

        def hosts() -> Iterator[pa.Table]:
            for old, new in batches.align(self.scan(None, [bucket]), HOST, [touched], touched.schema, "host"):
                is_touched = pc.is_in(old["host"], new["host"])
                stored = {host.host: host for host in to_records(Host, old.filter(is_touched))}
                changed = [change(stored.get(name) or Host(name)) for name in new["host"].to_pylist()]
                yield pa.concat_tables([old.filter(pc.invert(is_touched)), to_table(Host, changed)]).sort_by("host")

        return self.write(bucket, hosts(), attempt)
