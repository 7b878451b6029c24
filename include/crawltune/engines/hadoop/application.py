"""The life of one YARN application, from its submission to its end."""

from __future__ import annotations

import re
import time
import uuid
from contextlib import suppress

from crawltune.engines.contract import Watcher
from crawltune.engines.hadoop.exchange import Exchange
from crawltune.engines.hadoop.failures import submission_error
from crawltune.engines.hadoop.installation import Client
from crawltune.engines.hadoop.yarn import LIVE_STATES, ResourceManager
from crawltune.errors import CrawlError, JobError
from crawltune.model.values import Json

SUBMIT_SECONDS = 300
IN_FLIGHT_SECONDS = 0.5  # for the last request of a killed client to take effect
PROGRESS_SECONDS = 1.0
REMARK_SECONDS = 30.0


class Application:
    """`stop` may be called at any point, from a signal handler or another thread too."""

    def __init__(self, yarn: ResourceManager, job_name: str, user: str, watcher: Watcher) -> None:
        self._yarn = yarn
        self._job_name = job_name
        self._user = user
        self._watcher = watcher
        self.tag = f"crawltune-job-{uuid.uuid4().hex}"  # finds it while its id is not yet known
        self.id = ""
        self._client: Client | None = None
        self._stopped = False
        self._units = 0

    def submit(self, command: list[str]) -> str:
        """Returns the tracking URL."""
        self._client = client = Client(command, self._user)
        try:
            self._check_not_stopped()
            status, log = client.wait(SUBMIT_SECONDS)
        finally:
            client.close()
        self._check_not_stopped()
        if status is None:
            raise CrawlError(
                f"Hadoop has not accepted the {self._job_name} job after {SUBMIT_SECONDS} s. Check fs.defaultFS and "
                f"yarn.resourcemanager.address in HADOOP_CONF_DIR. Its client last said:\n{log[-1000:]}"
            )
        # The id is asked of YARN, because what the client prints depends on the site's log level.
        if status or not (found := self._yarn.tagged(self.tag, self._user, live=False)):
            raise submission_error(self._job_name, log)
        self.id = found[0]
        printed = re.search(r"The url to track the job: (http\S+)", log)
        return printed[1] if printed else f"{self._yarn.url}/cluster/app/{self.id}"

    def follow(self, exchange: Exchange) -> Json:
        """Wait for the end, and return YARN's last word."""
        start = looked = remarked = time.monotonic()
        while True:
            state = self._yarn.application(self.id, self._user)
            if state is None:
                raise JobError(f"YARN has forgotten {self.id}, the {self._job_name} job. Was it restarted?")
            if state["state"] not in LIVE_STATES:
                return state
            now = time.monotonic()
            if now - looked >= PROGRESS_SECONDS:
                looked = now
                with suppress(OSError, CrawlError):  # the job may well outlast a hitch in HDFS
                    if self.advance_to(exchange.read_progress()):
                        remarked = now
            if now - remarked >= REMARK_SECONDS:
                remarked = now
                self._remark(state)
            time.sleep(min(max((now - start) / 200, 0.1), 2.0))  # the end is seen late by a small share of the time

    def advance_to(self, units: int) -> bool:
        if units <= self._units:
            return False
        self._watcher.advance(units - self._units)
        self._units = units
        return True

    def _remark(self, state: Json) -> None:
        if state["state"] == "RUNNING":
            self._watcher.say(f"{self._job_name} is {float(state['progress']):.0f}% done.")
        else:
            self._watcher.say(f"{self._job_name} is waiting for YARN. {state.get('diagnostics') or ''}".rstrip())

    def _check_not_stopped(self) -> None:
        if self._stopped:
            raise JobError(f"The {self._job_name} job was stopped.")

    def stop(self) -> None:
        self._stopped = True
        if self._client is None:
            return
        if not self.id:
            self._client.kill()
            time.sleep(IN_FLIGHT_SECONDS)
        try:
            self._yarn.kill(self._yarn.tagged(self.tag, self._user, live=True, patient=False), self._user)
        except CrawlError as error:  # whatever is stopping the job matters more
            self._watcher.say(f"The {self._job_name} job may still be running; the next run will end it. {error}")
