"""The ResourceManager's REST interface: find, follow and kill applications."""

from __future__ import annotations

import time
from contextlib import closing
from typing import Any

import requests

from crawltune.engines.hadoop.failures import gist
from crawltune.engines.hadoop.installation import Client, kill_command
from crawltune.errors import CrawlError
from crawltune.model.values import Json
from crawltune.storage.fs.hdfs import kerberos
from crawltune.storage.fs.hdfs.client import root_cause
from crawltune.storage.fs.hdfs.hadoop_conf import HadoopConf
from crawltune.support.certificates import direct_session

TIMEOUT = (5, 20)  # seconds to connect, and to wait for a byte
FAILOVER_SECONDS = 60
KILL_SECONDS = 120
LIVE_STATES = ("NEW", "NEW_SAVING", "SUBMITTED", "ACCEPTED", "RUNNING")
REFUSALS = (requests.codes.unauthorized, requests.codes.forbidden, requests.codes.not_allowed)


class _RefusedError(CrawlError):
    """The web port does not allow this request."""


def web_addresses(site: HadoopConf) -> list[str]:
    secure = site.https_only("yarn.http.policy")
    scheme, setting, port = ("https", "webapp.https.address", 8090) if secure else ("http", "webapp.address", 8088)
    available = site.get("yarn.resourcemanager.ha.enabled").lower() == "true"
    names = site.items("yarn.resourcemanager.ha.rm-ids") if available else []
    urls = []
    for suffix in [f".{name}" for name in names] or [""]:
        host = site.host(f"yarn.resourcemanager.hostname{suffix}", "127.0.0.1")
        host = site.host(f"yarn.resourcemanager.address{suffix}", host)
        urls.append(f"{scheme}://" + site.address(f"yarn.resourcemanager.{setting}{suffix}", host, port))
    return urls


class ResourceManager:
    def __init__(self, site: HadoopConf) -> None:
        self._urls = web_addresses(site)
        self._session = direct_session()
        self.url = self._urls[0]
        # A node hears of a kill at its next heartbeat, and gives its containers a moment between TERM and KILL.
        heartbeat = int(site.get("yarn.resourcemanager.nodemanagers.heartbeat-interval-ms", "1000"))
        delay = int(site.get("yarn.nodemanager.sleep-delay-before-sigkill.ms", "250"))
        self._dying_seconds = (2 * heartbeat + delay) / 1000 + 1

    def _call(self, method: str, path: str, params: Json, body: Json | None = None, *, patient: bool = True) -> Any:
        """The active ResourceManager's answer, or None for "not found". Waits out a failover if `patient`."""
        deadline = time.monotonic() + (FAILOVER_SECONDS if patient else 0)
        while True:
            problems = []
            for url in sorted(self._urls, key=lambda each: each != self.url):
                try:
                    answer = self._request(method, f"{url}/ws/v1/cluster/{path}", params, body)
                except requests.JSONDecodeError:
                    problems.append(f"{url}: it is on standby, or is not a ResourceManager")
                except requests.RequestException as error:
                    problems.append(f"{url}: {root_cause(error)}")
                else:
                    self.url = url
                    return answer
            if time.monotonic() >= deadline:
                raise CrawlError(
                    f"Cannot reach YARN's ResourceManager ({'; '.join(problems)}). Check that it is running, "
                    "and yarn.resourcemanager.webapp.address in the yarn-site.xml of HADOOP_CONF_DIR."
                )
            time.sleep(1)

    def _request(self, method: str, url: str, params: Json, body: Json | None) -> Any:
        headers = {"Accept": "application/json"}
        response = self._session.request(method, url, params=params, json=body, headers=headers, timeout=TIMEOUT)
        response = kerberos.answered(self._session, response, TIMEOUT)
        if response.status_code == requests.codes.not_found:
            return None
        if response.status_code in REFUSALS:
            raise _RefusedError(
                f"YARN refused {method} {url} with HTTP {response.status_code}. Check that the Kerberos principal, or "
                "else HADOOP_USER_NAME or the user in the folder's URL, owns the crawl's applications."
            )
        response.raise_for_status()
        return response.json()

    def resources(self, user: str, *, patient: bool = True) -> dict[str, int]:
        answer = self._call("GET", "metrics", {"user.name": user}, patient=patient)
        if not answer or "clusterMetrics" not in answer:
            raise CrawlError(f"{self.url} is not a ResourceManager. Check yarn.resourcemanager.webapp.address.")
        names = {"nodes": "activeNodes", "memory_mb": "totalMB", "vcores": "totalVirtualCores"}
        return {ours: int(answer["clusterMetrics"][theirs]) for ours, theirs in names.items()}

    def application(self, application_id: str, user: str) -> Json | None:
        answer = self._call("GET", f"apps/{application_id}", {"user.name": user})
        return answer["app"] if answer else None

    def tagged(self, tag: str, user: str, *, live: bool, patient: bool = True) -> list[str]:
        """The ids of the applications with that tag."""
        params = {"user.name": user, "applicationTags": tag, "states": ",".join(LIVE_STATES) if live else None}
        answer = self._call("GET", "apps", params, patient=patient)
        found = ((answer or {}).get("apps") or {}).get("app") or []
        return [each["id"] for each in ([found] if isinstance(found, dict) else found)]

    def kill(self, application_ids: list[str], user: str) -> None:
        """Returns once their containers have had time to die."""
        deadline = time.monotonic() + KILL_SECONDS
        for application_id in application_ids:
            path = f"apps/{application_id}/state"
            try:
                self._call("PUT", path, {"user.name": user}, {"state": "KILLED"})
            except _RefusedError:  # Dataproc allows only GET and HEAD, and a secure cluster may want no kills by web
                self._kill_by_client(application_id, user)
            while self._is_live(application_id, user):
                if time.monotonic() > deadline:
                    raise CrawlError(f"YARN has not ended {application_id} after {KILL_SECONDS} s. See {self.url}.")
                time.sleep(0.1)
        if application_ids:
            time.sleep(self._dying_seconds)

    def _is_live(self, application_id: str, user: str) -> bool:
        application = self.application(application_id, user)
        return application is not None and application["state"] in LIVE_STATES

    def _kill_by_client(self, application_id: str, user: str) -> None:
        with closing(Client(kill_command(application_id), user)) as client:
            status, log = client.wait(KILL_SECONDS)
        if status != 0 and self._is_live(application_id, user):
            raise CrawlError(
                f"YARN's web port does not allow a kill, and Hadoop's client could not end {application_id} either. "
                f"Try `yarn application -kill {application_id}`. The client said:\n{gist(log)}"
            )
