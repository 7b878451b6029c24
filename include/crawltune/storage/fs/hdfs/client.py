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
from urllib3.exceptions import ConnectTimeoutError

from crawltune.errors import CrawlError
from crawltune.storage.fs.grants import grant_for
from crawltune.storage.fs.hdfs.delegation import ip_address
from crawltune.storage.fs.hdfs.location import HdfsLocation
from crawltune.storage.fs.hdfs.login import TIMEOUT, Login
from crawltune.support.certificates import direct_session

ATTEMPTS = 3  # at a NameNode that does not answer
PAUSE_SECONDS = 0.3
# Between attempts at DataNodes. The first are short, as another DataNode may do; together they outlast a restart.
DATANODE_PAUSES = (0, 0, 0, 0.1, 0.1, 0.2, 0.5, 1, 1, 2, 2, 4, 4)
DATANODE_SECONDS = 60  # after which no new try starts
SHUN_SECONDS = 60  # a NameNode goes on naming a dead DataNode for ten minutes
FAILOVER_SECONDS = 60  # for a NameNode that does answer to become the active one
NOT_ACTIVE = ("StandbyException", "RetriableException", "ObserverRetryOnActiveException")
# What a DataNode says when it has trouble with another daemon.
PASSING = (
    *NOT_ACTIVE,
    "IOException",
    "BlockMissingException",
    "ConnectException",
    "EOFException",
    "SocketException",
    "SocketTimeoutException",
)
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


def _never_connected(error: requests.RequestException) -> bool:
    """urllib3 counts a refusal and an unknown name as time-outs to connect."""
    return isinstance(getattr(error.args[0], "reason", None), ConnectTimeoutError) if error.args else False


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
        self._login = Login(self._session, location)
        self._shunned: dict[str, float] = {}  # DataNodes' IP addresses, and until when
        self.active = location.addresses[0]

    def absolute(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self._location.root, path))

    def ask(self, method: str, op: str, path: str, **params: Any) -> requests.Response:
        """The active NameNode's answer. The request is repeated if an answer is lost."""
        params = {"op": op, **params}
        deadline = time.monotonic() + FAILOVER_SECONDS
        repeated = False
        for attempt in count(1):
            problems = {}
            electing = False
            for address in sorted(self._location.addresses, key=lambda each: each != self.active):
                try:
                    response = self._login.request(method, self._url(address, path), params)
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
        return self.json_of(self.ask(method, op, path, **params), op)

    def status(self, path: str) -> Any:
        return self.ask_json("GET", "GETFILESTATUS", path)["FileStatus"]

    def json_of(self, response: requests.Response, op: str) -> Any:
        try:
            return response.json()
        except ValueError:
            raise self._not_webhdfs(f"its answer to {op} is not JSON") from None

    def transfer(
        self, method: str, op: str, path: str, body: bytes | IO[bytes] = b"", *, once: bool = False, **params: Any
    ) -> bytes:
        """Send bytes to a DataNode, or get them. With `once`, what may have arrived is not sent again."""
        deadline = time.monotonic() + DATANODE_SECONDS
        for pause in (0, *DATANODE_PAUSES):
            time.sleep(pause)
            response = self._ask_for_datanode(method, op, path, params)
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
                response = self._login.answered(response)
            except requests.RequestException as error:
                problem = root_cause(error)
                may_have_arrived = not _never_connected(error)
                self._shunned[ip_address(urlsplit(url).hostname or "")] = time.monotonic() + SHUN_SECONDS
            else:
                name, problem = ("", "") if response.ok else _remote_exception(response)
                if name not in PASSING:
                    return self._checked(response, path, repeated=False).content
                may_have_arrived = True
            if (once and may_have_arrived) or time.monotonic() > deadline:
                break
        raise CrawlError(
            f"{op} of {self.absolute(path)} failed at the HDFS DataNode {urlsplit(url).netloc}: {problem}. "
            "Check that it is running, and that this machine can resolve and reach the DataNodes."
        )

    def _ask_for_datanode(self, method: str, op: str, path: str, params: dict[str, Any]) -> requests.Response:
        # A NameNode looks a DataNode up by its IP address. It would not know it by the redirect's name or port.
        if shunned := [host for host, until in self._shunned.copy().items() if until > time.monotonic()]:
            try:
                return self.ask(method, op, path, excludedatanodes=",".join(shunned), **params)
            except OSError as error:
                if error.errno != errno.EIO:  # which is what it says if no other has the block
                    raise
        return self.ask(method, op, path, **params)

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
        if self._login.has_task_token and (name == "InvalidToken" or "InvalidToken" in message):
            raise CrawlError(
                f"HDFS at {self.active} does not take the delegation token in HADOOP_TOKEN_FILE_LOCATION: {message}. "
                "A job cannot outlast dfs.namenode.delegation.token.max-lifetime."
            )
        if name in ("AccessControlException", "AuthorizationException", "SecurityException"):
            if self._login.is_secure:
                raise CrawlError(
                    f"HDFS does not let this Kerberos principal use {self.absolute(path)}: {message}. "
                    "Choose another folder, or another principal with kinit or KRB5_CLIENT_KTNAME."
                )
            raise CrawlError(
                f"HDFS does not let the user {self._location.user} use {self.absolute(path)}: {message}. "
                "Choose another folder, or another user with HADOOP_USER_NAME or webhdfs://USER@host."
            )
        if response.status_code == requests.codes.unauthorized:
            raise CrawlError(
                f"HDFS at {self.active} asks for authentication, and takes none of what is at hand: a user name, "
                "a connection's password, a Kerberos ticket or a task's delegation token."
            )
        if not name:
            raise self._not_webhdfs(message)
        number = ERRNOS.get(name, errno.EIO)
        kind = RepeatedNotFoundError if repeated and number == errno.ENOENT else OSError
        reason = os.strerror(number) if number in (errno.ENOENT, errno.EEXIST) else message or name
        raise kind(number, reason, self.absolute(path))
