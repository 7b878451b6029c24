"""Runs each job as one Hadoop Streaming application."""

from __future__ import annotations

import getpass
import hashlib
import math
import os
import time
import uuid

from crawltune.engines.contract import MAPS, REDUCES, Engine, JobResult, Resources, Submission, Watcher
from crawltune.engines.hadoop import failures, streaming
from crawltune.engines.hadoop.application import Application
from crawltune.engines.hadoop.exchange import Exchange
from crawltune.engines.hadoop.history import HistoryError, JobHistory
from crawltune.engines.hadoop.installation import streaming_command
from crawltune.engines.hadoop.options import HadoopOptions
from crawltune.engines.hadoop.yarn import ResourceManager
from crawltune.engines.packing import map_inputs
from crawltune.errors import BadInputError, JobError
from crawltune.model.values import Conf, Json
from crawltune.storage.files import Files
from crawltune.storage.files.hadoop_conf import HadoopConf
from crawltune.storage.files.webhdfs import WebHdfsFiles


def on_hdfs(files: Files) -> WebHdfsFiles:
    if not isinstance(files, WebHdfsFiles):
        raise BadInputError(
            f"The hadoop engine needs a folder on HDFS, and {files.location} is not one. "
            "Give a URL such as webhdfs://namenode:9870/user/me/crawl or hdfs:///user/me/crawl."
        )
    return files


def folder_tag(files: WebHdfsFiles) -> str:
    """From the path alone, because the same NameNode can be named in many ways."""
    return f"crawltune-{hashlib.sha256(files.where.root.encode()).hexdigest()[:24]}"


class HadoopEngine(Engine):
    name = "hadoop"

    def __init__(self, options: HadoopOptions | None = None) -> None:
        self._options = options or HadoopOptions()
        self._command = streaming_command(self._options.streaming_jar)
        self._site = HadoopConf()
        self._yarn = ResourceManager(self._site)
        self._history = JobHistory(self._site)
        self._cluster = self._yarn.resources(os.environ.get("HADOOP_USER_NAME") or getpass.getuser(), patient=False)
        self._running: Application | None = None

    def stock_conf(self, job_name: str) -> Conf:
        return {MAPS: 2, REDUCES: 1}

    def resources(self) -> Resources:
        return Resources(max(1, self._cluster["nodes"]), max(1, self._cluster["vcores"]), self._cluster["memory_mb"])

    def run(self, submission: Submission, watcher: Watcher) -> JobResult:
        files = on_hdfs(submission.files)
        if not submission.splits:
            return JobResult([])
        application = self._running = Application(self._yarn, submission.job.name, files.where.user, watcher)
        try:
            return self._run(application, submission, files, watcher)
        except BaseException:
            application.stop()
            raise
        finally:
            self._running = None

    def _run(
        self, application: Application, submission: Submission, files: WebHdfsFiles, watcher: Watcher
    ) -> JobResult:
        job = submission.job
        user = files.where.user
        inputs = map_inputs(submission)
        self.stop_strays(files, watcher)
        exchange = Exchange(files, f"{submission.work}/{uuid.uuid4().hex[:12]}")
        exchange.write_job(submission, inputs)
        settings = streaming.job_settings(submission, self._options, self._site, [folder_tag(files), application.tag])
        details = self._resources(settings, user)

        start = time.monotonic()
        url = application.submit([*self._command, *streaming.arguments(settings, exchange, self._options, self._site)])
        details |= {"application_id": application.id, "tracking_url": url, "submit_seconds": time.monotonic() - start}
        watcher.track(url)
        watcher.say(f"{job.name} is {application.id}: {url}")
        # A dead driver's last request may have reached YARN since the first look. This job has no tasks yet.
        self._stop_others(files, watcher, application.id)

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

    def check(self, files: Files) -> None:
        on_hdfs(files)

    def stop_strays(self, files: Files, watcher: Watcher) -> None:
        self._stop_others(on_hdfs(files), watcher, "")

    def _stop_others(self, files: WebHdfsFiles, watcher: Watcher, own_id: str) -> None:
        user = files.where.user
        if strays := [each for each in self._yarn.tagged(folder_tag(files), user, live=True) if each != own_id]:
            watcher.say(f"Killing {', '.join(strays)}, which an earlier run left on this crawl.")
            self._yarn.kill(strays, user)

    def close(self) -> None:
        if application := self._running:
            application.stop()
