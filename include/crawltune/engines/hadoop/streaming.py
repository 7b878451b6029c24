"""Puts a job into the arguments of Hadoop Streaming."""

from __future__ import annotations

import os
import posixpath
import re
import sys
from pathlib import Path
from urllib.parse import quote

from crawltune.engines.contract import MAPS, REDUCES, Submission
from crawltune.engines.hadoop.exchange import GRANTS_LINK, Exchange, sorted_columns
from crawltune.engines.hadoop.lines import key_width
from crawltune.engines.hadoop.options import HadoopOptions
from crawltune.engines.hadoop.site import heap_settings
from crawltune.errors import BadInputError
from crawltune.model.values import Conf
from crawltune.storage.fs.hdfs.files import WebHdfsFiles
from crawltune.storage.fs.hdfs.hadoop_conf import HadoopConf
from crawltune.storage.fs.hdfs.location import default_authority, web_addresses
from crawltune.support.processes import LIBRARY_SETTINGS

ARCHIVE_LINK = "crawltune-python"
LIBRARY = "org.apache.hadoop.mapred.lib"
TAGS = "mapreduce.job.tags"
_LAST_HASHED = "mapreduce.partition.binarypartitioner.right.offset"


def file_system(files: WebHdfsFiles, site: HadoopConf) -> str:
    """How Java reaches these files: by RPC if they are on the cluster's own HDFS, and else as Python does."""
    authority = default_authority(site)
    if authority and set(web_addresses(site, authority, files.where.secure)) & set(files.where.addresses):
        return f"hdfs://{authority}"
    return f"{files.where.scheme}://{files.client.active}"


def worker_python(options: HadoopOptions) -> str:
    if options.python_archive:
        return posixpath.join(".", ARCHIVE_LINK, options.python or "bin/python")
    return options.python or sys.executable


def _archive_uri(archive: str, site: HadoopConf) -> str:
    if not archive.startswith(("webhdfs://", "swebhdfs://")):
        return archive
    files = WebHdfsFiles(archive)
    try:
        files.open("").close()
    except (FileNotFoundError, IsADirectoryError):
        raise BadInputError(
            f"hadoop.python.archive is {archive}, which is not a file. `crawltune hadoop-archive` makes one."
        ) from None
    return file_system(files, site) + quote(files.where.root)


def _quoted(word: str) -> str:
    """Streaming splits a command at spaces outside quotes, and knows no escapes."""
    for mark in "\"'":
        if mark not in word:
            return mark + word + mark
    raise BadInputError(f"Hadoop Streaming cannot run a command with both kinds of quote in {word}. Set hadoop.python.")


def _task_command(kind: str, exchange: Exchange, options: HadoopOptions) -> str:
    variables = [f"{name}={value}" for name, value in LIBRARY_SETTINGS.items()]
    if not options.python and not options.python_archive:
        variables.append(f"PYTHONPATH={os.pathsep.join(os.path.abspath(entry) for entry in sys.path if entry)}")
    program = [worker_python(options), "-P", "-m", "crawltune.engines.hadoop.task"]
    words = ["/usr/bin/env", *variables, *program, kind, quote(exchange.files.location), quote(exchange.folder)]
    return " ".join(map(_quoted, words))


def job_settings(submission: Submission, options: HadoopOptions, site: HadoopConf, tags: list[str]) -> dict[str, str]:
    """The engine's defaults, then the conf, then what the job's correctness rests on."""
    job = submission.job
    conf = submission.conf
    settings: Conf = {
        "mapreduce.job.name": f"crawltune {job.name} {posixpath.basename(submission.files.location)}",
        **heap_settings(site, conf),
    }
    settings |= {name: value for name, value in conf.items() if name.startswith(("mapreduce.", "yarn."))}
    settings.pop(MAPS, None)  # the input has a line for each map
    settings |= {
        TAGS: ",".join(filter(None, [*tags, str(conf.get(TAGS, site.get(TAGS)))])),
        REDUCES: max(1, int(conf.get(REDUCES, 1))) if job.shuffle else 0,
        "mapreduce.framework.name": "yarn",
        "mapreduce.input.lineinputformat.linespermap": 1,
        "mapreduce.output.fileoutputformat.compress": False,
        "mapreduce.map.failures.maxpercent": 0,
        "mapreduce.reduce.failures.maxpercent": 0,
        "stream.map.input.ignoreKey": True,
    }
    if options.queue:
        settings["mapreduce.job.queuename"] = options.queue
    if job.shuffle:
        settings["stream.num.map.output.key.fields"] = len(sorted_columns(job.shuffle))
        settings["mapreduce.partition.keypartitioner.options"] = "-k1,1"
        # A key of fixed width is hashed where it lies. Finding a field means decoding and copying each record's key.
        settings["mapreduce.partition.binarypartitioner.left.offset"] = 0
        settings[_LAST_HASHED] = key_width(job.shuffle) - 1
    if job.exclusive:  # in uber mode, the tasks would run one after another
        for name in ("mapreduce.map.speculative", "mapreduce.reduce.speculative", "mapreduce.job.ubertask.enable"):
            settings[name] = False
    return {name: str(value).lower() if isinstance(value, bool) else str(value) for name, value in settings.items()}


def arguments(
    settings: dict[str, str], exchange: Exchange, options: HadoopOptions, site: HadoopConf, grants: Path | None
) -> list[str]:
    files = exchange.files
    assert isinstance(files, WebHdfsFiles)
    words = [word for name, value in settings.items() for word in ("-D", f"{name}={value}")]
    if grants:
        words += ["-files", f"{grants.as_uri()}#{GRANTS_LINK}"]
    if options.python_archive:
        words += ["-archives", f"{_archive_uri(options.python_archive, site)}#{ARCHIVE_LINK}"]
    # -input is a list of patterns, and a comma cannot be escaped. The job's folder has a name that no other matches.
    pattern = re.sub(r"[,*\[\]{}\\]", "?", files.client.absolute(exchange.input))
    system = file_system(files, site)
    words += ["-input", system + pattern, "-inputformat", f"{LIBRARY}.NLineInputFormat"]
    words += ["-output", system + files.client.absolute(exchange.output)]
    words += ["-mapper", _task_command("map", exchange, options)]
    if settings[REDUCES] == "0":
        words += ["-outputformat", f"{LIBRARY}.NullOutputFormat"]
    else:
        words += ["-reducer", _task_command("reduce", exchange, options)]
        partitioner = "KeyFieldBasedPartitioner" if settings[_LAST_HASHED] == "-1" else "BinaryPartitioner"
        words += ["-partitioner", f"{LIBRARY}.{partitioner}"]
    return [*words, "-background"]
