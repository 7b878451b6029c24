"""Reads a crawl's files as other tools do."""

import gzip
from pathlib import Path

import pyarrow.parquet as pq
from warcio import ArchiveIterator


def warc_files(folder):
    return [Path(folder.location, part.path) for segment in folder.manifest.segments for part in segment.fetched]


def warc_records(folder):
    """Each record's type, URL, WARC fields and content."""
    found = []
    for path in warc_files(folder):
        with path.open("rb") as file:
            for record in ArchiveIterator(file, check_digests="raise"):
                fields = record.rec_headers
                found.append((record.rec_type, fields["WARC-Target-URI"], fields, record.content_stream().read()))
    return found


def everything_stored(folder):
    """The bytes of all its files, decompressed."""

    def content(path):
        if path.suffix == ".parquet":
            return repr(pq.read_table(path).to_pydict()).encode()
        return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()

    return b"".join(content(path) for path in Path(folder.location).rglob("*") if path.is_file())
