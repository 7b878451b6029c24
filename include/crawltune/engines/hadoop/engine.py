"""Runs each job as one Hadoop Streaming application."""

from __future__ import annotations

import getpass
import hashlib
import math
import os
import time
import uuid
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import quote

from crawltune.engines.contract import MAPS, REDUCES, Engine, JobResult, Resources, Submission, Watcher
from crawltune.engines.hadoop import failures, site, streaming
from crawltune.engines.hadoop.application import Application
from crawltune.engines.hadoop.exchange import Exchange
from crawltune.engines.hadoop.history import HistoryError, JobHistory
from crawltune.engines.hadoop.installation import streaming_command
from crawltune.engines.hadoop.options import HadoopOptions
from crawltune.engines.hadoop.secrets import grants_file
from crawltune.engines.hadoop.yarn import ResourceManager
from crawltune.engines.packing import map_inputs
from crawltune.errors import BadInputError, CrawlError, JobError
from crawltune.model.values import Conf, Json, Value
from crawltune.storage.fs import Files, open_files
from crawltune.storage.fs.hdfs.files import WebHdfsFiles
from crawltune.storage.fs.hdfs.hadoop_conf import HadoopConf
from crawltune.storage.fs.hdfs.location import default_authority


def on_hdfs(files: Files) -> WebHdfsFiles:
    if not isinstance(files, WebHdfsFiles):
        raise BadInputError(
            f"The hadoop engine needs a folder on HDFS or S3, and {files.location} is not one. "
            "Give a URL such as webhdfs://namenode:9870/user/me/crawl or hdfs:///user/me/crawl."
        )
    return files


def folder_tag(files: Files) -> str:
    """On HDFS from the path alone, because the same NameNode can be named in many ways."""
    place = files.where.root if isinstance(files, WebHdfsFiles) else files.location
    return f"crawltune-{hashlib.sha256(place.encode()).hexdigest()[:24]}"


class HadoopEngine(Engine):
    name = "hadoop"

    def __init__(self, options: HadoopOptions | None = None) -> None:
        self._options = options or HadoopOptions()
        self._command = streaming_command(self._options.streaming_jar)
        self._site = HadoopConf()
        site.require_resource_manager(self._site)
        self._user = os.environ.get("HADOOP_USER_NAME") or getpass.getuser()
        self._yarn = ResourceManager(self._site)
        self._history = JobHistory(self._site)
        self._cluster = self._yarn.resources(self._user, patient=False)
        self._running: Application | None = None

    def stock_conf(self, job_name: str) -> Conf:
        return {MAPS: 2, REDUCES: 1} | site.defaults(self._site)

    def pinned(self, given: Mapping[str, Value]) -> set[str]:
        return site.pinned(self._site, given)

    def resources(self) -> Resources:
        cluster = self._cluster
        largest = int(self._site.get("yarn.scheduler.maximum-allocation-mb", "8192"))
        return Resources(max(1, cluster["nodes"]), max(1, cluster["vcores"]), cluster["memory_mb"], largest)

    def run(self, submission: Submission, watcher: Watcher) -> JobResult:
        files = self._hdfs_for(submission.files)
        if not submission.splits:
            return JobResult([])
        application = self._running = Application(self._yarn, submission.job.name, files.where.user, watcher)
        is_beside = files is submission.files
        folder = f"{submission.work if is_beside else folder_tag(submission.files)}/{uuid.uuid4().hex[:12]}"
        try:
            return self._run(application, submission, files, folder, watcher)
        except BaseException:
            application.stop()
            raise
        finally:
            self._running = None
            if not is_beside:
                with suppress(OSError, CrawlError):
                    files.delete(folder)

    def _run(
        self, application: Application, submission: Submission, files: WebHdfsFiles, folder: str, watcher: Watcher
    ) -> JobResult:
        job = submission.job
        user = files.where.user
        inputs = map_inputs(submission)
        self._stop_others(submission.files, user, watcher, "")
        files.make_private(folder)  # the job's params may hold the proxy's password
        exchange = Exchange(files, folder)
        exchange.write_job(submission, inputs)
        tags = [folder_tag(submission.files), application.tag]
        settings = streaming.job_settings(submission, self._options, self._site, tags)
        details = self._resources(settings, user)

        start = time.monotonic()
        with grants_file(submission.files, files) as grants:
            arguments = streaming.arguments(settings, exchange, self._options, self._site, grants)
            url = application.submit([*self._command, *arguments])
        details |= {"application_id": application.id, "tracking_url": url, "submit_seconds": time.monotonic() - start}
        watcher.track(url)
        watcher.say(f"{job.name} is {application.id}: {url}")
        # A dead driver's last request may have reached YARN since the first look. This job has no tasks yet.
        self._stop_others(submission.files, user, watcher, application.id)

        end = application.follow(exchange)
        if end["finalStatus"] != "SUCCEEDED":
            python = streaming.worker_python(self._options)
            raise JobError(failures.explain(job.name, end, exchange, self._history, user, python))
        finished = exchange.read_reports(len(inputs), reduces=job.shuffle is not None)
        application.advance_to(sum(each.units for each in finished))
        try:
            details |= self._history.details(application.id, user, finished)
        except HistoryError as error:
            watcher.say(f"Warning: {error}, so the profile of {job.name} lacks Hadoop's counters and times.")
        return JobResult([each.report for each in finished], details)

    def _resources(self, settings: dict[str, str], user: str) -> Json:
        """The cluster's size, and how many of this job's maps its memory holds at once beside their master."""
        cluster = self._cluster = self._yarn.resources(user)
        step = int(self._site.get("yarn.scheduler.minimum-allocation-mb", "1024")) or 1

        def granted(name: str, default: int) -> int:
            asked = settings.get(name) or self._site.get(name)
            return math.ceil((int(asked) if asked.isdecimal() and int(asked) else default) / step) * step

        containers = {
            "master": granted("yarn.app.mapreduce.am.resource.mb", 1536),
            "map": granted("mapreduce.map.memory.mb", 1024),
            "reduce": granted("mapreduce.reduce.memory.mb", 1024),
        }
        slots = max(1, (cluster["memory_mb"] - containers["master"]) // containers["map"])
        return {"slots": slots, "cluster": cluster, "container_mb": containers}

    def _hdfs_for(self, files: Files) -> WebHdfsFiles:
        """Streaming reads a job's input from HDFS, wherever the crawl lies."""
        if not files.location.startswith("s3://"):
            return on_hdfs(files)
        if not (self._options.work_folder or default_authority(self._site)):
            raise BadInputError("Jobs on a crawl in S3 need a folder on HDFS too. Set hadoop.work.dir.")
        return on_hdfs(open_files(self._options.work_folder or f"hdfs:///user/{quote(self._user)}/.crawltune"))

    def check(self, files: Files) -> None:
        self._hdfs_for(files)

    def stop_strays(self, files: Files, watcher: Watcher) -> None:
        self._stop_others(files, self._hdfs_for(files).where.user, watcher, "")

    def _stop_others(self, files: Files, user: str, watcher: Watcher, own_id: str) -> None:
        if strays := [each for each in self._yarn.tagged(folder_tag(files), user, live=True) if each != own_id]:
            watcher.say(f"Killing {', '.join(strays)}, which an earlier run left on this crawl.")
            self._yarn.kill(strays, user)

    def close(self) -> None:
        if application := self._running:
            application.stop()
