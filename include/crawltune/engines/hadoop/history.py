"""Reads what JobHistory knows of a finished job. It is asked for XML, as the shape of its JSON varies by release."""

from __future__ import annotations

import time
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import requests

from crawltune.engines.hadoop.exchange import Finished, plain_id, task_of
from crawltune.model.values import Json
from crawltune.storage.fs.hdfs import kerberos
from crawltune.storage.fs.hdfs.client import root_cause
from crawltune.storage.fs.hdfs.hadoop_conf import HadoopConf
from crawltune.support.certificates import direct_session

TIMEOUT = (3, 15)  # seconds to connect, and to wait for a byte
LAG_SECONDS = 3  # a job's history may arrive a little after its end
TIMED_REDUCERS = 32  # the phases of each cost a request
PHASES = {"shuffle": "elapsedShuffleTime", "merge": "elapsedMergeTime", "reduce": "elapsedReduceTime"}


class HistoryError(Exception):
    """JobHistory cannot tell."""


def _number(element: Element, name: str) -> int:
    return int(element.findtext(name) or 0)


def _counters(root: Element, column: str) -> dict[str, int]:
    """By Hadoop's names, such as SPILLED_RECORDS. Those that are zero are left out."""
    values = ((counter.findtext("name", ""), _number(counter, column)) for counter in root.iter("counter"))
    return {name: value for name, value in values if value}


class JobHistory:
    def __init__(self, site: HadoopConf) -> None:
        secure = site.https_only("mapreduce.jobhistory.http.policy")
        scheme, setting, port = (
            ("https", "webapp.https.address", 19890) if secure else ("http", "webapp.address", 19888)
        )
        host = site.host("mapreduce.jobhistory.address", "127.0.0.1")
        self.url = f"{scheme}://" + site.address(f"mapreduce.jobhistory.{setting}", host, port)
        self._node_scheme = "https" if site.https_only("yarn.http.policy") else "http"
        self._session = direct_session()

    def _get(self, application_id: str, path: str, user: str) -> Element:
        url = f"{self.url}/ws/v1/history/mapreduce/jobs/{application_id.replace('application', 'job')}{path}"
        deadline = time.monotonic() + LAG_SECONDS
        try:
            while True:
                headers = {"Accept": "application/xml"}
                response = self._session.get(url, params={"user.name": user}, headers=headers, timeout=TIMEOUT)
                response = kerberos.answered(self._session, response, TIMEOUT)
                if response.status_code != requests.codes.not_found or time.monotonic() > deadline:
                    response.raise_for_status()
                    return ElementTree.fromstring(response.content)
                time.sleep(0.2)
        except (requests.RequestException, ElementTree.ParseError) as error:
            raise HistoryError(f"JobHistory at {self.url} gave no answer ({root_cause(error)})") from None
        except kerberos.KerberosError as error:
            raise HistoryError(f"JobHistory at {self.url} cannot be asked ({error})") from None

    def details(self, application_id: str, user: str, finished: list[Finished]) -> Json:
        """Times are in seconds, and `start` counts from the submission. `index` is that of the task's report."""
        job, counters, tasks = (self._get(application_id, path, user) for path in ("", "/counters", "/tasks"))
        submitted = _number(job, "submitTime")
        indexes = {task_of(each.attempt): each.report.index for each in finished}
        timed = []
        for task in tasks.iter("task"):
            name = task.findtext("id", "")
            kind = task.findtext("type", "").lower()
            times: Json = {
                "kind": kind,
                "index": indexes.get(plain_id(name), int(name.rpartition("_")[2])),
                "start": (_number(task, "startTime") - submitted) / 1000,
                "seconds": _number(task, "elapsedTime") / 1000,
            }
            if kind == "reduce" and times["index"] < TIMED_REDUCERS:
                attempt = self._get(
                    application_id, f"/tasks/{name}/attempts/{task.findtext('successfulAttempt')}", user
                )
                times |= {f"{phase}_seconds": _number(attempt, field) / 1000 for phase, field in PHASES.items()}
            timed.append(times)
        return {
            "uberized": job.findtext("uberized") == "true",
            "startup_seconds": (_number(job, "startTime") - submitted) / 1000,
            "job_seconds": (_number(job, "finishTime") - submitted) / 1000,
            "failed_attempts": _number(job, "failedMapAttempts") + _number(job, "failedReduceAttempts"),
            "killed_attempts": _number(job, "killedMapAttempts") + _number(job, "killedReduceAttempts"),
            "counters": _counters(counters, "totalCounterValue"),
            "map_counters": _counters(counters, "mapCounterValue"),
            "reduce_counters": _counters(counters, "reduceCounterValue"),
            "tasks": sorted(timed, key=lambda times: (times["kind"], times["index"])),
        }

    def failed_attempt(self, application_id: str, task_id: str, user: str) -> tuple[str, str]:
        """Hadoop's diagnosis of the task's last failed attempt, and that attempt's standard error."""
        attempts = self._get(application_id, f"/tasks/{task_id}/attempts", user)
        failed = [attempt for attempt in attempts if attempt.findtext("state") == "FAILED"]
        if not failed:
            return "", ""
        last = max(failed, key=lambda attempt: _number(attempt, "finishTime"))
        return last.findtext("diagnostics", ""), self._standard_error(last, user)

    def _standard_error(self, attempt: Element, user: str) -> str:
        node = attempt.findtext("nodeHttpAddress")
        container = attempt.findtext("assignedContainerId")
        url = f"{self._node_scheme}://{node}/ws/v1/node/containerlogs/{container}/stderr"
        try:
            response = self._session.get(url, params={"user.name": user, "size": "-8000"}, timeout=TIMEOUT)
            text = kerberos.answered(self._session, response, TIMEOUT).text
        except (requests.RequestException, kerberos.KerberosError):
            return ""
        return text.partition("LogContents:")[2].partition("End of LogType:")[0]
