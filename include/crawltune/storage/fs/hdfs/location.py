"""The URL of a folder on HDFS."""

from __future__ import annotations

import getpass
import os
import posixpath
import re
from dataclasses import dataclass
from urllib.parse import quote, unquote

from crawltune.errors import BadInputError
from crawltune.storage.fs.hdfs.hadoop_conf import HadoopConf, split_address

WEB_PORTS = {False: 9870, True: 9871}  # by whether TLS is on
ADDRESS = re.compile(r"([\w.-]+|\[[0-9a-fA-F:.]+\])(:\d{1,5})?")


@dataclass(frozen=True)
class HdfsLocation:
    secure: bool
    user: str
    addresses: tuple[str, ...]  # the web host:port of each NameNode
    root: str

    @property
    def scheme(self) -> str:
        return "swebhdfs" if self.secure else "webhdfs"

    def __str__(self) -> str:
        """Needs neither Hadoop's configuration nor the environment to be opened."""
        return f"{self.scheme}://{quote(self.user, safe='')}@{','.join(self.addresses)}{quote(self.root)}"


def web_addresses(conf: HadoopConf, authority: str, secure: bool) -> tuple[str, ...]:
    """The NameNodes behind the authority of an hdfs:// URL, which is a nameservice or an RPC address."""
    setting = f"dfs.namenode.{'https' if secure else 'http'}-address"
    port = WEB_PORTS[secure]
    host = split_address(authority)[0]
    if host not in conf.items("dfs.nameservices"):
        return (f"{host}:{split_address(conf.address(setting, host, port))[1]}",)
    suffixes = [f"{host}.{node}" for node in conf.items(f"dfs.ha.namenodes.{host}")] or [host]
    return tuple(
        conf.address(f"{setting}.{suffix}", conf.host(f"dfs.namenode.rpc-address.{suffix}", host), port)
        for suffix in suffixes
    )


def default_authority(conf: HadoopConf) -> str:
    """Empty unless the default file system is HDFS."""
    scheme, _, rest = conf.get("fs.defaultFS").partition("://")
    return rest.partition("/")[0] if scheme == "hdfs" else ""


def _resolve(url: str, scheme: str, hosts: str) -> tuple[bool, tuple[str, ...]]:
    secure = scheme == "swebhdfs"
    if scheme == "hdfs":
        conf = HadoopConf()
        authority = hosts or default_authority(conf)
        if not authority:
            raise BadInputError(f"{url} names no NameNode, nor does fs.defaultFS. Set HADOOP_CONF_DIR.")
        secure = conf.https_only("dfs.http.policy")
        return secure, web_addresses(conf, authority, secure)
    if ":" not in hosts and hosts in (conf := HadoopConf()).items("dfs.nameservices"):
        return secure, web_addresses(conf, hosts, secure)
    return secure, tuple(each if split_address(each)[1] else f"{each}:{WEB_PORTS[secure]}" for each in hosts.split(","))


def parse_location(url: str) -> HdfsLocation:
    scheme, _, rest = url.partition("://")
    authority, _, path = rest.partition("/")
    user, _, hosts = authority.rpartition("@")
    secure, addresses = _resolve(url, scheme, hosts)
    root = posixpath.normpath("/" + unquote(path).lstrip("/"))
    if not all(ADDRESS.fullmatch(each) and int(split_address(each)[1]) < 65_536 for each in addresses):
        raise BadInputError(f"Cannot use {url}: the form is webhdfs://[user@]host:port[,host:port]/path.")
    if ":" in root:
        raise BadInputError(f"Cannot use {url}: HDFS allows no colon in a path.")
    return HdfsLocation(
        secure, unquote(user) or os.environ.get("HADOOP_USER_NAME") or getpass.getuser(), addresses, root
    )
