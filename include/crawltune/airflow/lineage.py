"""What a task tells OpenLineage: from the sites to the crawl, and from the crawl to its tables.

Datasets are named by OpenLineage's conventions, so that they meet those of the jobs that read them.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from crawltune.deliver.sync.target import Target
from crawltune.storage.catalog import folder
from crawltune.storage.fs import Files

LISTED_SITES = 100
_DATABASES = {"postgresql": ("postgres", 5432), "mysql": ("mysql", 3306), "mariadb": ("mysql", 3306)}


class Dataset(NamedTuple):
    namespace: str
    name: str


def folder_dataset(location: str) -> Dataset:
    if "://" not in location:
        return Dataset("file", location)
    parts = urlsplit(location)
    name = parts.path.strip("/") if parts.scheme == "s3" else parts.path
    # Which NameNode comes first depends on which is active.
    return Dataset(f"{parts.scheme}://{min(parts.netloc.rpartition('@')[2].split(','))}", name)


def table_datasets(target: Target) -> list[Dataset]:
    from crawltune.deliver.sync.database import parsed_url

    url = parsed_url(target.url)
    kind = url.get_backend_name()
    scheme, port = _DATABASES.get(kind, (kind, None))
    schema, _, table = target.table.rpartition(".")
    place: list[str | None] = [url.database, schema or ("public" if scheme == "postgres" else None)]
    port = url.port or port
    namespace = f"{scheme}://{url.host or 'localhost'}{f':{port}' if port else ''}"
    if kind == "sqlite":
        namespace, place = f"sqlite://{url.database}", [schema]
    elif scheme == "mysql":  # whose schemas are its databases
        place = [schema or url.database]
    tables = [table, f"{table}_chunks"] if target.chunks else [table]
    return [Dataset(namespace, ".".join(filter(None, [*place, each]))) for each in tables]


def is_on() -> bool:
    if not find_spec("airflow.providers.openlineage"):
        return False
    from airflow.providers.openlineage import conf

    return not conf.is_disabled()


@dataclass
class Flow:
    """It is filled while the task runs, since the provider asks for it in a fork, which must not use S3's client."""

    inputs: list[Dataset] = field(default_factory=list)
    outputs: list[Dataset] = field(default_factory=list)

    def add_crawl(self, files: Files) -> None:
        if is_on():
            from crawltune.fetch.auth.seed_origins import seed_origins

            self.inputs += [Dataset(origin, "/") for origin in seed_origins(folder.snapshot(files))[:LISTED_SITES]]
            self.outputs.append(folder_dataset(files.location))

    def add_sync(self, files: Files, target: Target) -> None:
        if is_on():
            self.inputs.append(folder_dataset(files.location))
            self.outputs += table_datasets(target)

    def for_provider(self) -> Any:
        from airflow.providers.openlineage.extractors import OperatorLineage
        from openlineage.client import event_v2

        inputs, outputs = ([event_v2.Dataset(*each) for each in side] for side in (self.inputs, self.outputs))
        return OperatorLineage(inputs=inputs, outputs=outputs)
