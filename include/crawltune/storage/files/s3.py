"""Files in a bucket of S3, or of a server that speaks its protocol."""

from __future__ import annotations

import errno
import io
import os
import posixpath
import re
import tempfile
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from functools import lru_cache
from typing import IO, Any

import obstore
from obstore import exceptions
from obstore.store import S3Store

from crawltune.errors import BadInputError, CrawlError
from crawltune.network import named_authorities
from crawltune.storage.files import chunks
from crawltune.storage.files.aws import ENDPOINT, KEY, REGION, SECRET, Account
from crawltune.storage.files.base import Appender, Entry, Files
from crawltune.storage.files.grants import grant_for
from crawltune.storage.files.held import LARGEST, Held
from crawltune.storage.files.ranges import FIRST_BYTES, open_ranges

SYNC_SECONDS = 2.0
IN_ONE_REQUEST = 32 << 20
# About 10 s in all: long enough for a store to stop throttling, and short enough for one that is not there.
_RETRIES: Any = {
    "max_retries": 10,
    "retry_timeout": timedelta(seconds=60),
    "backoff": {"init_backoff": timedelta(seconds=0.2), "max_backoff": timedelta(seconds=3), "base": 3},
}
_WRITER = "crawltune-writer"
_ADVICE = (
    ("NoSuchBucket", "the bucket does not exist"),
    ("InvalidAccessKeyId|SignatureDoesNotMatch", f"the keys are wrong. Check {KEY} and {SECRET}"),
    ("ExpiredToken|InvalidToken", "the keys have expired. Get new ones"),
    ("RequestTimeTooSkewed", "this machine's clock is wrong"),
    ("AuthorizationHeaderMalformed|PermanentRedirect|redirect", f"the bucket is in another region. Set {REGION}"),
    ("AccessDenied|403 Forbidden", "access is denied. The keys must allow listing, reading, writing and deleting"),
    ("SlowDown|503 Service|429 Too", "the store keeps asking to slow down. Try later, or with fewer tasks"),
    ("(?i)certificate", "its certificate is not trusted. Name its authority in AWS_CA_BUNDLE"),
    ("(?i)error sending request|timed out|connect", f"the store cannot be reached. Check {ENDPOINT} and the network"),
)


def _client(bucket: str, account: Account) -> S3Store:
    options: Any = {"allow_http": account.endpoint.startswith("http://"), "connect_timeout": "3s", "timeout": "300s"}
    grant = grant_for(f"s3://{bucket}")
    if not options["allow_http"] and (authorities := grant.authorities + named_authorities("AWS_CA_BUNDLE")):
        options["root_certificate"] = authorities
    options["allow_invalid_certificates"] = not grant.verifies
    config: Any = {"region": account.region or "us-east-1", "conditional_put": "etag"}
    config |= {"endpoint": account.endpoint} if account.endpoint else {}
    return S3Store(
        bucket, config=config, client_options=options, retry_config=_RETRIES, credential_provider=account.for_client
    )


def _persist(request: Callable[[], object]) -> None:
    """The client does not repeat these after a broken connection, and servers close one after each refusal."""
    for is_last in (False, False, True):
        try:
            request()
            return
        except exceptions.GenericError as error:
            if is_last or re.search(r"after \d+ retries|status code", str(error)):
                raise


@dataclass
class _Bucket:
    account: Account
    store: S3Store
    held: Held = field(default_factory=Held)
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

    @contextmanager
    def _asking(self, path: str) -> Iterator[None]:
        try:
            yield
        except (exceptions.AlreadyExistsError, exceptions.PreconditionError):
            raise self._error(errno.EEXIST, path) from None
        except (exceptions.BaseError, OSError) as error:
            text = str(error)
            if isinstance(error, FileNotFoundError | exceptions.NotFoundError) and "NoSuchBucket" not in text:
                raise self._error(errno.ENOENT, path) from None
            # The store's own words may quote the key or the signature, so only their code is shown.
            code = re.search(r"<Code>(\w+)|status code: (\d+ [\w ]+)", text)
            known = (advice for sign, advice in _ADVICE if re.search(sign, text))
            reason = next(known, f"it answers {code[1] or code[2]}" if code else text.partition("\n")[0][:300])
            place = f" at {self.account.endpoint}" if self.account.endpoint else ""
            raise CrawlError(f"Cannot use {self.location}{place}: {reason}.") from None

    def _size(self, path: str) -> int | None:
        with suppress(FileNotFoundError), self._asking(path):
            return self._store.head(self._key(path))["size"] if self._key(path) else None
        return None

    def _entries(self, folder: str) -> list[Entry]:
        key = self._key(folder)
        with self._asking(folder):
            found = self._store.list_with_delimiter(key or None)
        # A console marks a folder with an empty object of its name.
        files = [(each["path"], each["size"], False) for each in found["objects"] if each["path"] != key]
        folders = [(prefix, 0, True) for prefix in found["common_prefixes"]]
        return sorted(Entry(path.rpartition("/")[2], size, is_folder) for path, size, is_folder in files + folders)

    def _delete(self, keys: Sequence[str]) -> None:
        _persist(lambda: self._store.delete(list(keys)))

    def list(self, folder: str) -> list[Entry]:
        if not (entries := self._entries(folder)) and self._size(folder):
            raise self._error(errno.ENOTDIR, folder)
        return [entry for entry in entries if not (entry.is_folder and entry.name.endswith(chunks.SUFFIX))]

    def _get(self, path: str, options: Any = None) -> tuple[bytes, int]:
        """The bytes that were asked for, and the file's size."""
        try:
            with self._asking(path):
                result = self._store.get(self._key(path), options=options)
                size = result.meta["size"]
                return bytes(result.bytes()), size
        except FileNotFoundError:
            if self._entries(path):
                raise self._error(errno.EISDIR, path) from None
            raise

    def open(self, path: str) -> IO[bytes]:
        """One request gives the size with a small file's content, or with a Parquet file's footer."""
        if data := self._shared.held.get(self.location, path):
            return io.BytesIO(data)
        try:
            tail, size = self._get(path, {"range": {"suffix": 2 * FIRST_BYTES}})
        except CrawlError as error:
            if not re.search("(?i)range|416", str(error)) or self._size(path) != 0:  # an empty file has no range
                raise
            return chunks.read_chunks(self, path)
        if len(tail) == size:
            self._shared.held.put(self.location, path, tail)

        def get(offset: int, length: int) -> bytes:
            return self._get(path, {"range": (offset, offset + length)})[0]

        return open_ranges(f"{self.location}/{path}", size, get, tail) if size else chunks.read_chunks(self, path)

    def read(self, path: str) -> bytes:
        if data := self._get(path)[0]:
            return data
        with chunks.read_chunks(self, path) as file:
            return file.read()

    @contextmanager
    def create(self, path: str) -> Iterator[IO[bytes]]:
        with tempfile.NamedTemporaryFile(prefix="crawltune-") as spool:
            # A handle of its own, because some writers close the file that they are given.
            with open(spool.name, "wb") as file:
                yield file
            with open(spool.name, "rb") as file, self._asking(path):
                is_large = os.path.getsize(spool.name) > IN_ONE_REQUEST
                self._store.put(self._key(path), file, use_multipart=is_large, max_concurrency=4)
            if os.path.getsize(spool.name) <= LARGEST:
                self._shared.held.put(self.location, path, spool.read())

    def append(self, path: str) -> Appender:
        self.publish(path, b"")
        return chunks.ChunkedAppender(self, path, SYNC_SECONDS)

    def close_as(self, appender: Appender, path: str, target: str) -> None:
        """Straight to its new name, since a rename would copy it."""
        assert isinstance(appender, chunks.ChunkedAppender)
        appender.close(target)
        with self._asking(path):
            self._delete([self._key(path)])

    def _put_new(self, path: str, data: bytes, writer: str) -> None:
        try:
            with self._asking(path):
                _persist(lambda: self._store.put(self._key(path), data, mode="create", attributes={_WRITER: writer}))
        except CrawlError as error:
            if "NotImplemented" in str(error) or "501 Not" in str(error):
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
            with suppress(CrawlError, FileNotFoundError), self._asking(path):
                self._delete([self._key(path)])
        self._shared.is_proven = True

    def publish(self, path: str, data: bytes, *, replace: bool = False) -> None:
        if replace:
            with self._asking(path):
                self._store.put(self._key(path), data, use_multipart=False)
            return
        if not self._shared.is_proven:
            self._prove_condition(posixpath.dirname(path))
        try:
            self._put_new(path, data, writer := uuid.uuid4().hex)
        except FileExistsError:
            # A request whose answer is lost is sent again, and then finds its own file.
            with suppress(FileNotFoundError), self._asking(path):
                if self._store.get(self._key(path), options={"head": True}).attributes.get(_WRITER) == writer:
                    return
            raise

    def rename(self, source: str, target: str) -> None:
        """The target appears whole. After a crash, the source may be there too."""
        with self._asking(source):
            if source != target:
                self._store.copy(self._key(source), self._key(target))
                self._delete([self._key(source)])

    def delete(self, path: str) -> None:
        key = self._key(path)
        with suppress(FileNotFoundError), self._asking(path):
            # Most of what is deleted is known by its name to be a file, which spares the listings.
            is_file = path.endswith((".parquet", ".json", ".gz"))
            folders = [] if is_file else [key, key + chunks.SUFFIX] if path else [key]
            keys = [each["path"] for folder in folders for each in obstore.list(self._store, folder or None).collect()]
            self._delete([*keys, key] if key else keys)
