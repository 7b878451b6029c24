"""Says who asks WebHDFS: by a name until the cluster wants proof, and then by a task's token or a Kerberos ticket."""

from __future__ import annotations

import math
import time
from typing import Any

import requests

from crawltune.storage.fs.hdfs import kerberos
from crawltune.storage.fs.hdfs.delegation import task_tokens
from crawltune.storage.fs.hdfs.location import HdfsLocation

TIMEOUT = (5, 60)  # seconds to connect, and to wait for a byte
TRANSFERS = ("OPEN", "CREATE", "APPEND")
TOKEN_SECONDS = 3600  # far less than the day for which a token lasts by default


def _refuses_token(response: requests.Response) -> bool:
    """A standby calls every token invalid, and gives its state as the cause."""
    if response.ok or b"StandbyException" in response.content:
        return False
    return response.status_code == requests.codes.unauthorized or b"InvalidToken" in response.content


class Login:
    def __init__(self, session: requests.Session, location: HdfsLocation) -> None:
        self._session = session
        self._location = location
        self.is_secure = False
        self._task_tokens: list[str] = []
        self._own_token: str | None = None
        self._own_token_time = -math.inf

    @property
    def has_task_token(self) -> bool:
        return bool(self._task_tokens)

    def request(self, method: str, url: str, params: dict[str, Any]) -> requests.Response:
        if not self.is_secure:
            response = self._send(method, url, {**params, "user.name": self._location.user})
            if not kerberos.is_challenge(response):
                return response
            self._task_tokens = task_tokens(self._location)
            self.is_secure = True
        if self._task_tokens:
            return self._with_task_token(method, url, params)
        if params["op"] in TRANSFERS and (token := self._token_for_transfers(url)):
            response = self._send(method, url, {**params, "delegation": token})
            if response.status_code not in (requests.codes.unauthorized, requests.codes.forbidden):
                return response
            if b"InvalidToken" in response.content:
                self._own_token_time = -math.inf
        return self.answered(self._send(method, url, params))

    def _with_task_token(self, method: str, url: str, params: dict[str, Any]) -> requests.Response:
        """The first that the server takes is the only one from then on."""
        for token in self._task_tokens:
            response = self._send(method, url, {**params, "delegation": token})
            if response.ok:
                self._task_tokens = [token]
            if not _refuses_token(response):
                break
        return response

    def answered(self, response: requests.Response) -> requests.Response:
        return response if self._task_tokens else kerberos.answered(self._session, response, TIMEOUT)

    def _token_for_transfers(self, url: str) -> str | None:
        """Without one, the NameNode makes a token for each redirect to a DataNode, and keeps them all for a day."""
        if time.monotonic() - self._own_token_time > TOKEN_SECONDS:
            response = self.answered(self._send("GET", url, {"op": "GETDELEGATIONTOKEN"}))
            try:
                self._own_token = response.json()["Token"]["urlString"]
            except (ValueError, KeyError, TypeError):  # a standby, or a gateway that gives none
                return None
            self._own_token_time = time.monotonic()
        return self._own_token

    def _send(self, method: str, url: str, params: dict[str, Any]) -> requests.Response:
        return self._session.request(method, url, params=params, timeout=TIMEOUT, allow_redirects=False)
