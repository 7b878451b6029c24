"""What a cluster's own conf means for a job: its defaults, its limits, and its heaps."""

from __future__ import annotations

import math
import re
import socket
from collections.abc import Mapping

from crawltune.errors import BadInputError
from crawltune.model.values import Conf, Value
from crawltune.storage.fs.hdfs.hadoop_conf import HadoopConf, split_address
from crawltune.storage.fs.hdfs.location import default_authority

HEAP_RATIO = "mapreduce.job.heap.memory-mb.ratio"
# Python shares the container with the JVM, whose heap Hadoop would let grow to 0.8 of it.
DEFAULT_HEAP_RATIO = "0.4"
_SORT_MB = "mapreduce.task.io.sort.mb"
_SORT_SHARE_OF_HEAP = 0.6
_KINDS = ("map", "reduce")
_HEAP = re.compile(r"(?<!\S)-Xmx(\d+)([kmgt]?)(?!\S)", re.IGNORECASE)
_MEGABYTES = {"": 2**-20, "k": 2**-10, "m": 1, "g": 2**10, "t": 2**20}
# Those that the tuner models. It must start from the site's values, and not from Hadoop's.
_MODELLED = (
    _SORT_MB,
    "mapreduce.map.sort.spill.percent",
    "mapreduce.task.io.sort.factor",
    "mapreduce.map.output.compress",
    "mapreduce.reduce.shuffle.input.buffer.percent",
    "mapreduce.reduce.shuffle.merge.percent",
    "mapreduce.reduce.input.buffer.percent",
    "mapreduce.job.reduce.slowstart.completedmaps",
    "mapreduce.job.ubertask.enable",
    "mapreduce.reduce.speculative",
)


def _java_options(site: HadoopConf, kind: str) -> tuple[str, str]:
    """The setting that holds them, and its value."""
    own = f"mapreduce.{kind}.java.opts"
    name = own if site.get(own) or not site.get("mapred.child.java.opts") else "mapred.child.java.opts"
    return name, site.get(name)


def _heap_mb(options: str) -> float | None:
    found = _HEAP.findall(options)
    return int(found[-1][0]) * _MEGABYTES[found[-1][1].lower()] if found else None


def defaults(site: HadoopConf) -> Conf:
    conf: Conf = {name: site.get(name) for name in _MODELLED if re.fullmatch(r"[\d.]+|true|false", site.get(name))}
    for kind in _KINDS:
        size = site.get(name := f"mapreduce.{kind}.memory.mb")
        if size.isdecimal() and int(size):
            conf[name] = int(size)
        elif heap := _heap_mb(_java_options(site, kind)[1]):  # Hadoop then sizes the container for the heap
            conf[name] = math.ceil(heap / float(site.get(HEAP_RATIO, "0.8")))
    return conf


def pinned(site: HadoopConf, given: Mapping[str, Value]) -> set[str]:
    """What the tuner must leave alone: final settings, and the sizes that depend on a heap which is not ours to set."""
    names = set(site.final)
    for kind in _KINDS:
        setting, options = _java_options(site, kind)
        users = (given.get(name, "") for name in (f"mapreduce.{kind}.java.opts", "mapred.child.java.opts"))
        if any(_heap_mb(str(each)) for each in users) or (setting in site.final and _heap_mb(options)):
            names |= {f"mapreduce.{kind}.memory.mb", *([_SORT_MB] if kind == "map" else ())}
    return names


def heap_settings(site: HadoopConf, conf: Conf) -> Conf:
    """A site's -Xmx would override the ratio, and stay as it is in a smaller container. So it is replaced."""
    ratio = str(conf.get(HEAP_RATIO) or site.get(HEAP_RATIO, DEFAULT_HEAP_RATIO))
    settings: Conf = {HEAP_RATIO: ratio}
    conf = defaults(site) | conf
    for kind in _KINDS:
        setting, options = _java_options(site, kind)
        if (heap := _heap_mb(options)) and setting not in site.final and setting not in conf:
            for_sorting = float(conf.get(_SORT_MB, 100)) / _SORT_SHARE_OF_HEAP if kind == "map" else 0
            size = max(float(conf[f"mapreduce.{kind}.memory.mb"]) * float(ratio), min(heap, for_sorting))
            others = [word for word in options.split() if not word.startswith(("-Xmx", "-Xms", "-Xmn"))]
            settings[f"mapreduce.{kind}.java.opts"] = " ".join([*others, f"-Xmx{int(size)}m"])
    return settings


def require_resource_manager(site: HadoopConf) -> None:
    """Hadoop's default is this machine, which is right only where HDFS runs here too."""
    ids = [f".{name}" for name in site.items("yarn.resourcemanager.ha.rm-ids")]
    names = ("hostname", "address", "webapp.address", "webapp.https.address")
    is_named = any(site.host(f"yarn.resourcemanager.{name}{each}", "") for name in names for each in ("", *ids))
    namenode = split_address(default_authority(site))[0].partition(".")[0]
    if not is_named and namenode not in ("", "0", "127", "localhost", socket.gethostname().partition(".")[0]):
        raise BadInputError(
            "The site files name no ResourceManager. Set yarn.resourcemanager.hostname in the yarn-site.xml of "
            "HADOOP_CONF_DIR."
        )
