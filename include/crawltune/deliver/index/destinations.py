"""Chooses the destination that the settings name."""

from __future__ import annotations

from crawltune.config import Settings
from crawltune.config.code import DESTINATION
from crawltune.deliver.index.own import OwnDestination
from crawltune.errors import BadInputError
from crawltune.fetch.auth.access import Access
from crawltune.plugins import Destination
from crawltune.storage.fs import Files


def check_index_settings(settings: Settings) -> None:
    if settings.index.destination and settings.index.url:
        raise BadInputError("Give either index.destination or index.url. --unset takes away one that is stored.")
    if (settings.index.writer == "tantivy") == bool(settings.index.url):
        raise BadInputError(
            "An index server needs both settings: index.writer (opensearch, elasticsearch or solr) and index.url."
        )


def make_destination(files: Files, crawl_id: str, settings: Settings) -> Destination:
    if settings.index.destination:
        return OwnDestination(*settings.code(DESTINATION))
    if settings.index.writer == "tantivy":
        from crawltune.deliver.index.embedded import TantivyWriter, index_path

        is_default = not settings.index.path
        is_per_machine = is_default and not files.local_path("index")
        return TantivyWriter(
            index_path(files, crawl_id, settings), is_default=is_default, is_per_machine=is_per_machine
        )
    from crawltune.deliver.index.opensearch import BulkWriter
    from crawltune.deliver.index.server import Server
    from crawltune.deliver.index.solr import SolrWriter

    server = Server(settings, Access(settings.access.auth_file).headers(settings.index.url))
    return SolrWriter(server) if settings.index.writer == "solr" else BulkWriter(server)
