"""Speaks WebHDFS: finds the active NameNode, follows it to a DataNode, and turns Java's exceptions into Python's."""

from __future__ import annotations

import errno
import os
import posixpath
import time
from itertools import count
from typing import IO, Any
from urllib.parse import quote, urlsplit

import requests

from crawltune.errors import CrawlError
from crawltune.network import direct_session
from crawltune.storage.files.grants import grant_for
from crawltune.storage.files.hdfs_location import HdfsLocation

TIMEOUT = (5, 60)  # seconds to connect, and to wait for a byte
ATTEMPTS = 3  # at a daemon that does not answer
PAUSE_SECONDS = 0.3
FAILOVER_SECONDS = 60  # for a NameNode that does answer to become the active one
NOT_ACTIVE = ("StandbyException", "RetriableException", "ObserverRetryOnActiveException")
ERRNOS = {
    "FileNotFoundException": errno.ENOENT,
    "FileAlreadyExistsException": errno.EEXIST,
    "AlreadyBeingCreatedException": errno.EEXIST,
    "ParentNotDirectoryException": errno.ENOTDIR,
    "DSQuotaExceededException": errno.EDQUOT,
    "NSQuotaExceededException": errno.EDQUOT,
}


class RepeatedNotFoundError(FileNotFoundError):
    """Not found, by a request that was sent again for want of an answer. The first may have taken effect."""


def root_cause(error: BaseException) -> str:
    """What went wrong below the layers of requests and urllib3, such as "Connection refused"."""
    while cause := error.__cause__ or error.__context__:
        error = cause
    return getattr(error, "strerror", None) or str(error)


def _remote_exception(response: requests.Response) -> tuple[str, str]:
    """The Java exception's name, and its message without the stack. No name means that this is not WebHDFS."""
    try:
        remote = response.json()["RemoteException"]
        name = remote["exception"]
        message = (remote.get("message") or "").partition("\n")[0]
    except (ValueError, KeyError, TypeError):
        return "", f"HTTP {response.status_code} {response.reason}"
    # A standby that is asked to check a token wraps its refusal.
    return "StandbyException" if "StandbyException" in message else name, message


class WebHdfsClient:
    """May be used by several threads."""

    def __init__(self, location: HdfsLocation) -> None:
        self._location = location
        access = grant_for(location.addresses[0])
        self._session = direct_session(access.authorities, access.client_certificate)
        self._session.verify = access.verifies
        self._session.headers.update(access.headers)
        self._gateway = f"/{access.gateway.strip('/')}".rstrip("/")
        self.active = location.addresses[0]

    def absolute(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self._location.root, path))

    def ask(self, method: str, op: str, path: str, **params: Any) -> requests.Response:
        """The active NameNode's answer. The request is repeated if an answer is lost."""
        params = {"op": op, "user.name": self._location.user, **params}
        deadline = time.monotonic() + FAILOVER_SECONDS
        repeated = False
        for attempt in count(1):
            problems = {}
            electing = False
            for address in sorted(self._location.addresses, key=lambda each: each != self.active):
                try:
                    response = self._session.request(
                        method, self._url(address, path), params=params, timeout=TIMEOUT, allow_redirects=False
                    )
                except requests.RequestException as error:
                    problems[address] = root_cause(error)
                    repeated = True
                    continue
                name, message = ("", "") if response.ok else _remote_exception(response)
                if name not in NOT_ACTIVE:
                    self.active = address
                    return self._checked(response, path, repeated)
                problems[address] = message
                electing = True
            if time.monotonic() > deadline if electing else attempt >= ATTEMPTS:
                break
            time.sleep(PAUSE_SECONDS)
        tried = "; ".join(f"{address}: {problem}" for address, problem in problems.items())
        raise CrawlError(
            f"Cannot reach an active HDFS NameNode ({tried}). "
            "Check that HDFS is running, and that the folder's URL has the NameNode's web address."
        )

    def ask_json(self, method: str, op: str, path: str, **params: Any) -> Any:
        response = self.ask(method, op, path, **params)
        try:
            return response.json()
        except ValueError:
            raise self._not_webhdfs(f"its answer to {op} is not JSON") from None

    def transfer(
        self, method: str, op: str, path: str, body: bytes | IO[bytes] = b"", *, once: bool = False, **params: Any
    ) -> bytes:
        """Send bytes to a DataNode, or get them. With `once`, what may have arrived is not sent again."""
        for attempt in count(1):
            response = self.ask(method, op, path, **params)
            if not response.is_redirect:
                if method == "GET":  # a gateway such as HttpFS serves the bytes itself
                    return response.content
                raise self._not_webhdfs(f"it named no DataNode for {op}")
            url = response.headers["Location"]
            if not isinstance(body, bytes):
                body.seek(0)
            try:
                headers = {"Content-Type": "application/octet-stream"}
                response = self._session.request(method, url, data=body, headers=headers, timeout=TIMEOUT)
            except requests.RequestException as error:
                problem = root_cause(error)
            else:
                name, problem = ("", "") if response.ok else _remote_exception(response)
                if name not in NOT_ACTIVE:
                    return self._checked(response, path, repeated=False).content
            if once or attempt >= ATTEMPTS:
                break
            time.sleep(PAUSE_SECONDS)
        raise CrawlError(
            f"{op} of {self.absolute(path)} failed at the HDFS DataNode {urlsplit(url).netloc}: {problem}. "
            "Check that it is running, and that this machine can resolve and reach the DataNodes."
        )

    def _url(self, address: str, path: str) -> str:
        return f"{'https' if self._location.secure else 'http'}://{address}{self._gateway}/webhdfs/v1{quote(self.absolute(path))}"

    def _not_webhdfs(self, sign: str) -> CrawlError:
        return CrawlError(
            f"{self.active} does not serve WebHDFS: {sign}. "
            "The folder's URL needs the NameNode's web port (dfs.namenode.http-address, usually 9870)."
        )

    def _checked(self, response: requests.Response, path: str, repeated: bool) -> requests.Response:
        if response.ok:
            return response
        name, message = _remote_exception(response)
        if "is not a directory" in message:  # HDFS reports a file in the way as an AccessControlException too
            name = "ParentNotDirectoryException"
        if name in ("AccessControlException", "AuthorizationException", "SecurityException"):
            raise CrawlError(
                f"HDFS does not let the user {self._location.user} use {self.absolute(path)}: {message}. "
                "Choose another folder, or another user with HADOOP_USER_NAME or webhdfs://USER@host."
            )
        if response.status_code == requests.codes.unauthorized:
            raise CrawlError(f"HDFS at {self.active} asks for authentication. Only simple user names are supported.")
        if not name:
            raise self._not_webhdfs(message)
        number = ERRNOS.get(name, errno.EIO)
        kind = RepeatedNotFoundError if repeated and number == errno.ENOENT else OSError
        reason = os.strerror(number) if number in (errno.ENOENT, errno.EEXIST) else message or name
        raise kind(number, reason, self.absolute(path))
