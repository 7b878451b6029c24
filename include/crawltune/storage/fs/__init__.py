"""The few file operations that a crawl needs, with the same guarantees on every file system."""

from __future__ import annotations

from importlib.util import find_spec

from crawltune.errors import BadInputError
from crawltune.storage.fs.base import Files
from crawltune.storage.fs.local import LocalFiles
from crawltune.support.extras import how_to_install

__all__ = ["SCHEMES", "Files", "open_files"]
SCHEMES = ("file://", "hdfs://", "webhdfs://", "swebhdfs://", "s3://")


def open_files(location: str) -> Files:
    """The files below a folder's path or URL."""
    scheme, found, rest = location.partition("://")
    if not found:
        return LocalFiles(location)
    if scheme == "file":
        return LocalFiles(rest)
    if scheme in ("webhdfs", "swebhdfs", "hdfs"):
        from crawltune.storage.fs.hdfs.files import WebHdfsFiles

        return WebHdfsFiles(location)
    if scheme == "s3":
        if not (find_spec("obstore") and find_spec("botocore")):
            raise BadInputError(f"S3 needs its libraries. Run {how_to_install('s3')}.")
        from crawltune.storage.fs.s3.files import S3Files

        return S3Files(location)
    raise BadInputError(f"Cannot use {location}: a crawl folder is a path, or a URL of {', '.join(SCHEMES)}.")
