"""The few file operations that a crawl needs, with the same guarantees on every file system."""

from __future__ import annotations

from crawltune.errors import BadInputError
from crawltune.storage.files.base import Files
from crawltune.storage.files.local import LocalFiles

__all__ = ["Files", "open_files"]


def open_files(location: str) -> Files:
    """The files below a folder's path or URL."""
    scheme, found, rest = location.partition("://")
    if not found:
        return LocalFiles(location)
    if scheme == "file":
        return LocalFiles(rest)
    if scheme in ("webhdfs", "swebhdfs", "hdfs"):
        from crawltune.storage.files.webhdfs import WebHdfsFiles  # importing requests is slow

        return WebHdfsFiles(location)
    raise BadInputError(
        f"Cannot use {location}: a crawl folder is a path, or a file://, webhdfs://, swebhdfs:// or hdfs:// URL."
    )
