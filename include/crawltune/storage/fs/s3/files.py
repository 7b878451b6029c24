"""Files in a bucket of S3, or of a server that speaks its protocol."""

from __future__ import annotations

import errno
import io
import os
import posixpath
import re
import time
import uuid
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from functools import lru_cache
from typing import IO, Any, TypeVar

import obstore
from obstore import exceptions
from obstore.store import S3Store

from crawltune.errors import BadInputError, CrawlError
from crawltune.storage.fs import chunks
from crawltune.storage.fs.base import Appender, Entry, Files, spooled
from crawltune.storage.fs.ranges import FIRST_BYTES, open_ranges
from crawltune.storage.fs.s3.aws import PROXY, Account
from crawltune.storage.fs.s3.errors import StoreError, fault_of
from crawltune.support.lru import LruCache

SYNC_SECONDS = 2.0
LARGEST_CACHED = 1 << 20
CACHE_BYTES = 32 << 20
# These have their attempt's id in their names, so no other content ever gets that name.
_NAMED_ONCE = re.compile(r"(?:host|webpage|link|segments/\d+/(?:hosts|lists|parsed))/[^/]+\.parquet")
IN_ONE_REQUEST = 32 << 20
# About 10 s in all: long enough for a store to stop throttling, and short enough for one that is not there.
_RETRIES: Any = {
    "max_retries": 10,
    "retry_timeout": timedelta(seconds=60),
    "backoff": {"init_backoff": timedelta(seconds=0.2), "max_backoff": timedelta(seconds=3), "base": 3},
}
_WRITER = "crawltune-writer"
_PAUSES = (0, 0.1, 0.3, 1, 2, 3, 3)  # before each repeat of a request that the client does not repeat itself
# The client reads HTTP_PROXY and its like unless it has a proxy. So it gets one that nothing is sent to.
_NO_PROXY = {"proxy_url": "http://127.0.0.1:0", "proxy_excludes": "*,0.0.0.0/0,::/0"}
_T = TypeVar("_T")


def _client(bucket: str, account: Account) -> S3Store:
    options: Any = {"allow_http": account.endpoint.startswith("http://"), "connect_timeout": "3s", "timeout": "300s"}
    if not options["allow_http"] and account.authorities:
        options["root_certificate"] = account.authorities
    options["allow_invalid_certificates"] = not account.verifies
    options |= {"proxy_url": account.options[PROXY]} if PROXY in account.options else _NO_PROXY
    config: Any = {name.lower(): value for name, value in account.options.items() if name != PROXY}
    config |= {"region": account.region or "us-east-1", "conditional_put": "etag"}
    if account.endpoint:  # the client would prefer the second's variable to the first
        config |= {"endpoint": account.endpoint, "aws_endpoint_url_s3": account.endpoint}
    try:
        return S3Store(
            bucket, config=config, client_options=options, retry_config=_RETRIES, credential_provider=account.for_client
        )
    except exceptions.BaseError as error:
        raise BadInputError(f"Cannot use s3://{bucket}: {fault_of(error).advice}. Check the AWS_* variables.") from None


def _persist(request: Callable[[], _T]) -> _T:
    """The client gives up at once on a conflict and on a slow upload, and on some requests whose connection broke.

    Servers close a connection after each refusal.
    """
    for number, pause in enumerate(_PAUSES):
        try:
            return request()
        except exceptions.BaseError as error:
            fault = fault_of(error)
            is_broken = isinstance(error, exceptions.GenericError) and not (fault.status or fault.code)
            if not (fault.is_passing or (is_broken and not fault.was_repeated and number < 2)):
                raise
        time.sleep(pause)
    return request()


@dataclass
class _Bucket:
    account: Account
    store: S3Store
    small_files: LruCache[tuple[str, str], bytes] = field(default_factory=lambda: LruCache(CACHE_BYTES))
    is_proven: bool = False  # to honour a conditional PUT


@lru_cache(8)
def _bucket(name: str, _environment: frozenset[tuple[str, str]]) -> _Bucket:
    """A worker keeps its connections from task to task."""
    return _Bucket(account := Account(name), _client(name, account))


class S3Files(Files):
    """A store that cannot be reached, or that denies access, is a CrawlError. A folder exists while it holds a file."""

    def __init__(self, url: str) -> None:
        self.bucket, _, path = url.removeprefix("s3://").partition("/")
        self._root = "/".join(part for part in path.split("/") if part)
        if not re.fullmatch(r"[\w.-]{3,255}", self.bucket, re.ASCII) or {".", ".."} & set(path.split("/")):
            shown = re.sub("//.*@", "//", url)
            raise BadInputError(f"Cannot use {shown}: the form is s3://bucket/path, with the keys in AWS_* variables.")
        self.location = f"s3://{self.bucket}/{self._root}".rstrip("/")
        self._shared = _bucket(self.bucket, frozenset(os.environ.items()))
        self.account = self._shared.account
        self._store = self._shared.store

    def _key(self, path: str) -> str:
        return posixpath.join(self._root, path).rstrip("/")

    def _error(self, number: int, path: str) -> OSError:
        return OSError(number, os.strerror(number), f"{self.location}/{path}")

    def _ask(self, path: str, request: Callable[..., _T], *arguments: Any, **options: Any) -> _T:
        try:
            return _persist(lambda: request(*arguments, **options))
        except (exceptions.BaseError, OSError) as error:
            fault = fault_of(error)
            if isinstance(error, exceptions.AlreadyExistsError | exceptions.PreconditionError) and not fault.is_passing:
                raise self._error(errno.EEXIST, path) from None
            if isinstance(error, FileNotFoundError | exceptions.NotFoundError) and fault.code != "NoSuchBucket":
                raise self._error(errno.ENOENT, path) from None
            place = f" at {self.account.endpoint}" if self.account.endpoint else ""
            raise StoreError(f"Cannot use {self.location}{place}: {fault.advice}.", fault) from None

    def _size(self, path: str) -> int | None:
        with suppress(FileNotFoundError):
            return self._ask(path, self._store.head, self._key(path))["size"] if self._key(path) else None
        return None

    def _entries(self, folder: str) -> list[Entry]:
        key = self._key(folder)
        found = self._ask(folder, lambda: self._store.list_with_delimiter(key or None))
        # A console marks a folder with an empty object of its name.
        files = [(each["path"], each["size"], False) for each in found["objects"] if each["path"] != key]
        folders = [(prefix, 0, True) for prefix in found["common_prefixes"]]
        return sorted(Entry(path.rpartition("/")[2], size, is_folder) for path, size, is_folder in files + folders)

    def _delete(self, path: str) -> None:
        self._ask(path, self._store.delete, [self._key(path)])

    def list(self, folder: str) -> list[Entry]:
        if not (entries := self._entries(folder)) and self._size(folder):
            raise self._error(errno.ENOTDIR, folder)
        return [entry for entry in entries if not (entry.is_folder and entry.name.endswith(chunks.SUFFIX))]

    def _get(self, path: str, options: Any = None) -> tuple[bytes, int]:
        """The bytes that were asked for, and the file's size."""

        def get() -> tuple[bytes, int]:
            result = self._store.get(self._key(path), options=options)
            size = result.meta["size"]
            return bytes(result.bytes()), size

        try:
            return self._ask(path, get)
        except FileNotFoundError:
            if self._entries(path):
                raise self._error(errno.EISDIR, path) from None
            raise

    def open(self, path: str) -> IO[bytes]:
        """One request gives the size with a small file's content, or with a Parquet file's footer."""
        if data := self._shared.small_files.get((self.location, path)):
            return io.BytesIO(data)
        try:
            tail, size = self._get(path, {"range": {"suffix": 2 * FIRST_BYTES}})
        except StoreError as error:
            # An empty file has no range. Some servers say so with 416, and others send one that the client rejects.
            is_about_range = error.fault.status == 416 or (
                not error.fault.status and "range" in error.fault.cause.lower()
            )
            if not is_about_range or self._size(path) != 0:
                raise
            return chunks.read_chunks(self, path)
        if len(tail) == size:
            self._remember(path, tail)

        def get(offset: int, length: int) -> bytes:
            return self._get(path, {"range": (offset, offset + length)})[0]

        return open_ranges(f"{self.location}/{path}", size, get, tail) if size else chunks.read_chunks(self, path)

    def read(self, path: str) -> bytes:
        if data := self._get(path)[0]:
            return data
        with chunks.read_chunks(self, path) as file:
            return file.read()

    def _remember(self, path: str, data: bytes) -> None:
        """A round reads each small table file many times."""
        if 0 < len(data) <= LARGEST_CACHED and _NAMED_ONCE.fullmatch(path):
            self._shared.small_files.put((self.location, path), data, len(data))

    def _upload(self, path: str, source: str) -> None:
        size = os.path.getsize(source)
        with open(source, "rb") as file:
            self._store.put(self._key(path), file, use_multipart=size > IN_ONE_REQUEST, max_concurrency=4)
            if size <= LARGEST_CACHED:
                file.seek(0)
                self._remember(path, file.read())

    def create(self, path: str) -> AbstractContextManager[IO[bytes]]:
        return spooled(lambda spool: self._ask(path, self._upload, path, spool.name))

    def append(self, path: str) -> Appender:
        self.publish(path, b"")
        return chunks.ChunkedAppender(self, path, SYNC_SECONDS)

    def close_as(self, appender: Appender, path: str, target: str) -> None:
        """Straight to its new name, since a rename would copy it."""
        assert isinstance(appender, chunks.ChunkedAppender)
        appender.close(target)
        self._delete(path)

    def _put_new(self, path: str, data: bytes, writer: str) -> None:
        try:
            self._ask(path, self._store.put, self._key(path), data, mode="create", attributes={_WRITER: writer})
        except StoreError as error:
            if error.fault.status == 501 or error.fault.code == "NotImplemented":
                raise self._unconditional() from None
            raise

    def _unconditional(self) -> BadInputError:
        return BadInputError(
            f"Cannot write to {self.location}: its server does not honour a conditional PUT (If-None-Match), "
            "so two writers could both commit. Use a server or a version that does."
        )

    def _prove_condition(self, folder: str) -> None:
        """On a file of its own and before the first commit, since such a server would overwrite another writer's."""
        path = posixpath.join(folder, f".{uuid.uuid4().hex}.tmp")
        try:
            with suppress(FileExistsError):
                self._put_new(path, b"", "")
                self._put_new(path, b"", "")
                raise self._unconditional()
        finally:
            with suppress(CrawlError, FileNotFoundError):
                self._delete(path)
        self._shared.is_proven = True

    def publish(self, path: str, data: bytes, *, replace: bool = False) -> None:
        if replace:
            self._ask(path, self._store.put, self._key(path), data, use_multipart=False)
            return
        if not self._shared.is_proven:
            self._prove_condition(posixpath.dirname(path))
        try:
            self._put_new(path, data, writer := uuid.uuid4().hex)
        except FileExistsError:
            # A request whose answer is lost is sent again, and then finds its own file.
            with suppress(FileNotFoundError):
                head = self._ask(path, self._store.get, self._key(path), options={"head": True})
                if head.attributes.get(_WRITER) == writer:
                    return
            raise

    def rename(self, source: str, target: str) -> None:
        """The target appears whole. After a crash, the source may be there too."""
        if source != target:
            self._ask(source, self._store.copy, self._key(source), self._key(target))
            self._delete(source)

    def _keys_below(self, key: str) -> Iterable[str]:
        return [each["path"] for each in obstore.list(self._store, key or None).collect()]

    def delete(self, path: str) -> None:
        key = self._key(path)
        with suppress(FileNotFoundError):
            # Most of what is deleted is known by its name to be a file, which spares listing a folder.
            is_file = path.endswith((".parquet", ".json", ".gz"))
            folders = [] if is_file else [key, key + chunks.SUFFIX] if path else [key]
            keys = [each for folder in folders for each in self._ask(path, self._keys_below, folder)]
            self._ask(path, self._store.delete, [*keys, key] if key else keys)

    def _keeps_versions(self) -> bool:
        """As a new file shows. Asking the bucket would take a right that the keys need not have."""
        path = f"work/.{uuid.uuid4().hex}.tmp"
        written = self._ask(path, self._store.put, self._key(path), b"", use_multipart=False)
        self._delete(path)
        return bool(written["version"])

    def erase_versions(self, folders: Iterable[str]) -> None:
        from crawltune.storage.fs.s3.versions import erase_versions

        try:
            erase_versions(self.bucket, self.account, [f"{self._key(folder)}/" for folder in folders])
        except StoreError as error:
            if self._keeps_versions():
                raise CrawlError(
                    f"The bucket keeps old versions of what was deleted in {self.location}, and they cannot be erased: "
                    f"{error}. Allow s3:ListBucketVersions and s3:DeleteObjectVersion, and run `crawltune prune`."
                ) from None
