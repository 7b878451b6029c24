"""Ask the daemons' web ports, as HDFS's superuser."""

import http.client
import json
import os
import subprocess
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode

import kdc
from configure import USER
from layout import ClusterError, Layout
from shape import Shape, port_on

TIMEOUT_SECONDS = 10


@dataclass(frozen=True)
class Web:
    layout: Layout
    shape: Shape

    def request(self, method: str, port: int, target: str) -> bytes:
        status, body = (self._with_ticket if self.shape.secure else _plainly)(method, port, target)
        if status != http.HTTPStatus.OK:
            raise ClusterError(f"{method} {target} on port {port} answered {status}: {body[:300]!r}")
        return body

    def get(self, port: int, target: str) -> dict[str, Any]:
        return dict(json.loads(self.request("GET", port, target)))

    def bean(self, port: int, service: str, name: str) -> dict[str, Any]:
        return dict(self.get(port, f"/jmx?qry=Hadoop:service={service},name={name}")["beans"][0])

    def active_namenode(self) -> int | None:
        for node in self.shape.namenodes:
            with suppress(OSError, ClusterError):
                if self.bean(port_on(node, 9870), "NameNode", "NameNodeStatus")["State"] == "active":
                    return node
        return None

    def webhdfs(self, method: str, path: str, **parameters: str) -> None:
        query = urlencode(parameters if self.shape.secure else {**parameters, "user.name": USER})
        node = self.active_namenode() if self.shape.ha else 1
        self.request(method, port_on(node or 1, 9870), f"/webhdfs/v1{quote(path)}?{query}")

    def make_hdfs_folder(self, path: str, permission: str) -> None:
        for operation in ("MKDIRS", "SETPERMISSION"):
            self.webhdfs("PUT", path, op=operation, permission=permission)

    def _with_ticket(self, method: str, port: int, target: str) -> tuple[int, bytes]:
        """Through curl, as Python's own library has no Kerberos."""
        command = [kdc.program("curl"), "-q", "--silent", "--negotiate", "--user", ":", "--noproxy", "*"]
        command += ["--max-time", str(TIMEOUT_SECONDS), "--header", "Accept: application/json"]
        command += ["--write-out", "%{http_code}", "--request", method, f"http://127.0.0.1:{port}{target}"]
        env = os.environ | kdc.environment(self.layout)
        output = subprocess.run(command, capture_output=True, env=env, check=False).stdout
        return int(output[-3:] or 0), output[:-3]


def _plainly(method: str, port: int, target: str) -> tuple[int, bytes]:
    # Unlike urllib, http.client ignores $http_proxy.
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=TIMEOUT_SECONDS)) as connection:
        connection.request(method, target, headers={"Accept": "application/json"})
        response = connection.getresponse()
        return response.status, response.read()
