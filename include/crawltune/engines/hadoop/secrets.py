"""Hands a job's tasks what it takes to open their stores. A job's conf would show it to every user of the cluster."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from crawltune.storage.fs import Files
from crawltune.storage.fs.grants import SITES, Grant, grant_for
from crawltune.storage.fs.hdfs.files import WebHdfsFiles
from crawltune.storage.fs.s3.aws import Account
from crawltune.support.certificates import named_authorities


def _grants(crawl: Files, hdfs: WebHdfsFiles) -> dict[str, Grant]:
    store = hdfs.where.addresses[0]
    found = {store: grant_for(store), SITES: grant_for(SITES)}
    found[store].authorities += named_authorities() if hdfs.where.secure else ""
    if crawl is not hdfs:
        bucket = crawl.location.split("/")[2]
        access = found[f"s3://{bucket}"] = grant_for(f"s3://{bucket}")
        account = Account(bucket)
        access.aws = account.for_tasks()
        access.authorities = account.authorities
    return {name: access for name, access in found.items() if access != Grant()}


@contextmanager
def grants_file(crawl: Files, hdfs: WebHdfsFiles) -> Iterator[Path | None]:
    """Hadoop copies it to the job's staging folder, which only its user may read, and deletes that with the job."""
    if not (grants := _grants(crawl, hdfs)):
        yield None
        return
    with tempfile.NamedTemporaryFile(prefix="crawltune-") as file:
        file.write(msgspec.json.encode(grants))
        file.flush()
        yield Path(file.name)
