"""The five daemons: their classes, their ports, and how to tell that each is ready."""

import http.client
import json
import socket
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode

from configure import USER
from layout import ClusterError


@dataclass(frozen=True)
class Daemon:
    name: str
    main_class: str
    ports: tuple[int, ...]
    probe: Callable[[], bool]

    def is_ready(self) -> bool:
        try:
            return self.probe()
        except (OSError, http.client.HTTPException, ValueError, LookupError, ClusterError):
            # A starting server refuses, or answers with an error page or half of its figures.
            return False

    def check_ports(self) -> None:
        for port in self.ports:
            with socket.socket() as trial:
                # As Java does, so that connections left from the last run do not count.
                trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                try:
                    trial.bind(("127.0.0.1", port))
                except OSError as error:
                    raise ClusterError(
                        f"Port {port}, which the {self.name} needs, is taken ({error.strerror}). "
                        "Is another Hadoop running, perhaps from another checkout?"
                    ) from None


def make_hdfs_folder(path: str, permission: str) -> None:
    for operation in ("MKDIRS", "SETPERMISSION"):
        webhdfs("PUT", path, op=operation, permission=permission)


def webhdfs(method: str, path: str, **parameters: str) -> None:
    _request(method, 9870, f"/webhdfs/v1{quote(path)}?{urlencode({**parameters, 'user.name': USER})}")


def _request(method: str, port: int, target: str) -> bytes:
    # Unlike urllib, http.client ignores $http_proxy.
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=10)) as connection:
        connection.request(method, target, headers={"Accept": "application/json"})
        response = connection.getresponse()
        body = response.read()
    if response.status != http.HTTPStatus.OK:
        raise ClusterError(f"{method} {target} on port {port} answered {response.status}: {body[:300]!r}")
    return body


def _get(port: int, target: str) -> dict[str, Any]:
    return dict(json.loads(_request("GET", port, target)))


def _namenode_state() -> dict[str, Any]:
    return dict(_get(9870, "/jmx?qry=Hadoop:service=NameNode,name=FSNamesystemState")["beans"][0])


def _hdfs_is_writable() -> bool:
    state = _namenode_state()
    # The NameNode goes on counting a dead DataNode for ten minutes, so ask the DataNode too.
    datanode = _get(9864, "/jmx?qry=Hadoop:service=DataNode,name=DataNodeInfo")["beans"][0]
    connected = any(actor["ActorState"] == "RUNNING" for actor in json.loads(datanode["BPServiceActorInfo"]))
    has_room = state["NumLiveDataNodes"] > 0 and state["CapacityTotal"] > 0
    return bool(connected and has_room and state["FSState"] == "Operational")


def _node_is_running() -> bool:
    # As with the DataNode, the ResourceManager's word alone may be stale.
    nodes = _request("GET", 8088, "/ws/v1/cluster/nodes")
    return b'"RUNNING"' in nodes and "nodeInfo" in _get(8042, "/ws/v1/node/info")


NAMENODE = Daemon(
    "NameNode",
    "org.apache.hadoop.hdfs.server.namenode.NameNode",
    (8020, 9870),
    lambda: bool(_namenode_state()),
)
DATANODE = Daemon(
    "DataNode",
    "org.apache.hadoop.hdfs.server.datanode.DataNode",
    (9864, 9866, 9867),
    _hdfs_is_writable,
)
RESOURCE_MANAGER = Daemon(
    "ResourceManager",
    "org.apache.hadoop.yarn.server.resourcemanager.ResourceManager",
    (8030, 8031, 8032, 8033, 8088),
    lambda: "clusterMetrics" in _get(8088, "/ws/v1/cluster/metrics"),
)
NODE_MANAGER = Daemon(
    "NodeManager",
    "org.apache.hadoop.yarn.server.nodemanager.NodeManager",
    (8040, 8041, 8042, 13562),
    _node_is_running,
)
JOB_HISTORY = Daemon(
    "JobHistoryServer",
    "org.apache.hadoop.mapreduce.v2.hs.JobHistoryServer",
    (10020, 10033, 19888),
    lambda: "historyInfo" in _get(19888, "/ws/v1/history/info"),
)
DAEMONS = (NAMENODE, DATANODE, RESOURCE_MANAGER, NODE_MANAGER, JOB_HISTORY)
