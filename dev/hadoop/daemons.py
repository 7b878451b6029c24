"""The daemons: their classes, their ports, and how to tell that each is ready."""

import http.client
import json
import socket
from collections.abc import Callable
from dataclasses import dataclass, replace

import kdc
from configure import USER
from layout import ClusterError
from shape import Shape, port_on, suffix
from web import Web


@dataclass(frozen=True)
class Daemon:
    kind: str
    main_class: str
    first_ports: tuple[int, ...]
    probe: Callable[[Web, int], bool]
    node: int = 1

    @property
    def name(self) -> str:
        return self.kind + suffix(self.node)

    @property
    def ports(self) -> list[int]:
        return [port_on(self.node, port) for port in self.first_ports]

    def is_ready(self, web: Web) -> bool:
        try:
            return self.probe(web, self.node)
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


def _kdc_listens(web: Web, node: int) -> bool:
    socket.create_connection(("127.0.0.1", kdc.PORT), timeout=5).close()
    return True


def _hdfs_is_writable(web: Web, node: int) -> bool:
    states = [web.bean(port_on(each, 9870), "NameNode", "FSNamesystemState") for each in web.shape.namenodes]
    # The NameNode goes on counting a dead DataNode for ten minutes, so ask the DataNode too.
    actors = json.loads(web.bean(port_on(node, 9864), "DataNode", "DataNodeInfo")["BPServiceActorInfo"])
    return sum(actor["ActorState"] == "RUNNING" for actor in actors) == len(states) and all(
        state["NumLiveDataNodes"] >= web.shape.nodes and state["CapacityTotal"] and state["FSState"] == "Operational"
        for state in states
    )


def _node_is_running(web: Web, node: int) -> bool:
    # As with the DataNode, the ResourceManager's word alone may be stale.
    running = web.request("GET", 8088, "/ws/v1/cluster/nodes?states=RUNNING")
    return b':%d"' % port_on(node, 8041) in running and "nodeInfo" in web.get(port_on(node, 8042), "/ws/v1/node/info")


KDC = Daemon("KDC", "", (kdc.PORT,), _kdc_listens)
NAMENODE = Daemon(
    "NameNode",
    "org.apache.hadoop.hdfs.server.namenode.NameNode",
    (8020, 9870),
    lambda web, node: bool(web.bean(port_on(node, 9870), "NameNode", "FSNamesystemState")),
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
    lambda web, node: "clusterMetrics" in web.get(8088, "/ws/v1/cluster/metrics"),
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
    lambda web, node: "historyInfo" in web.get(19888, "/ws/v1/history/info"),
)
HTTPFS = Daemon(
    "HttpFS",
    "org.apache.hadoop.fs.http.server.HttpFSServerWebServer",
    (14000,),
    lambda web, node: "FileStatus" in web.get(14000, f"/webhdfs/v1/tmp?op=GETFILESTATUS&user.name={USER}"),
)


def daemons_of(shape: Shape) -> list[Daemon]:
    """In the order in which they start."""
    counts = {
        KDC: int(shape.secure),
        NAMENODE: len(shape.namenodes),
        DATANODE: shape.nodes,
        RESOURCE_MANAGER: 1,
        NODE_MANAGER: shape.nodes,
        HTTPFS: int(shape.httpfs),
        JOB_HISTORY: 1,
    }
    return [replace(daemon, node=index + 1) for daemon, count in counts.items() for index in range(count)]


def of_kind(daemons: list[Daemon], *kinds: Daemon) -> list[Daemon]:
    return [daemon for daemon in daemons if daemon.kind in {each.kind for each in kinds}]
