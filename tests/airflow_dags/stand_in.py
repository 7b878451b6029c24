"""A whole crawl's own tasks and its dashboard, without Airflow's daemons. The two tasks that wait are left out."""

import threading
import uuid
from collections import defaultdict
from contextlib import contextmanager
from datetime import UTC, datetime
from types import SimpleNamespace

import uvicorn
from airflow.api_fastapi.core_api import security
from airflow.sdk.exceptions import AirflowException
from fastapi.testclient import TestClient
from selectolax.lexbor import LexborHTMLParser

from crawltune.airflow import controller, dashboard
from crawltune.airflow.operators import STAGES, NextOperator, RoundTrigger, StageOperator, release_crawl
from crawltune.airflow.params import defaults
from crawltune.airflow.watch import TURN_TASK
from crawltune.engines import start
from crawltune.storage.catalog.folder import Writer
from crawltune.storage.catalog.lease import Lease
from dev.postgres import free_port
from tests.crawling import shared_engine, wait_until


def words(node):
    return " ".join(node.text().split())


class StandIn:
    """`states` has the state of each DAG run, and `readable` the DAGs that the login may read."""

    def __init__(self, monkeypatch, root):
        self.states, self.readable = {}, {"crawl"}
        manager = SimpleNamespace(is_authorized_dag=lambda details, **_: details.id in self.readable)
        monkeypatch.setenv("CRAWLTUNE_ROOT", str(root))
        monkeypatch.setattr(security, "get_auth_manager", lambda: manager)
        monkeypatch.setattr(security.DagModel, "get_team_name", lambda _: None)
        monkeypatch.setitem(dashboard.app.dependency_overrides, security.get_user, lambda: "user")
        monkeypatch.setattr(dashboard, "dag_run_state", lambda _, run_id: self.states.get(run_id))
        monkeypatch.setattr("crawltune.airflow.connections._connection", lambda _: None)
        monkeypatch.setattr(start, "start_engine", lambda *_, **__: shared_engine())
        monkeypatch.setattr(RoundTrigger, "trigger", lambda _, context, *__, **link: context["rounds"].append(link))

    def run(self, dag_id="crawl", definition=None, interval=None, **conf):
        return DagRun(self, dag_id, definition, interval, conf)

    def get(self, path, status=200):
        answer = TestClient(dashboard.app).get(path)
        assert (answer.status_code, answer.headers["cache-control"]) == (status, "no-store")
        return LexborHTMLParser(answer.text)

    def listed(self):
        """By crawl, its state and what is said of its last run."""
        rows = (list(map(words, row.css("td"))) for row in self.get("/").css("tbody tr"))
        return {name: (state, last) for name, state, last, *_ in rows}


class DagRun:
    def __init__(self, airflow, dag_id, definition, interval, conf):
        self.airflow, self.dag_id, self.run_id, self.conf = airflow, dag_id, uuid.uuid4().hex, conf
        self.definition, self.interval = definition and str(definition), interval
        self.xcoms, self.rounds, self.events = {}, [], defaultdict(SimpleNamespace)
        self.reason = self.failed_task = None

    def _context(self, task, link):
        def is_going(*_, **__):
            return self.airflow.states[self.run_id] == "running"

        instance = SimpleNamespace(
            dag_id="crawl_round" if link else self.dag_id,
            run_id=f"{self.run_id}__round" if link else self.run_id,
            get_dr_count=is_going,
            get_ti_count=is_going,
            get_dag=lambda _: SimpleNamespace(is_paused=False),
            xcom_push=lambda key, value: self.xcoms.update({(task.task_id, key): value}),
            xcom_pull=lambda task_ids, key=None, **_: self.xcoms.get((task_ids, key)),
        )
        run = SimpleNamespace(run_type="scheduled" if self.interval else "manual", conf=self.conf | link)
        edges = zip(("data_interval_start", "data_interval_end"), self.interval or (), strict=False)
        context = {"ti": instance, "task": task, "dag_run": run, "run_id": instance.run_id, "rounds": self.rounds}
        context |= {"params": defaults() | run.conf, "outlet_events": self.events}
        return context | {name: datetime.fromtimestamp(time, UTC) for name, time in edges}

    def _do(self, task, link=None):
        context = self._context(task, link or {})
        try:
            task.execute(context)
        except AirflowException as error:
            self.reason, self.failed_task = str(error), task.task_id
            release_crawl(context | {"exception": error})
            raise

    def check_input(self):
        self.airflow.states[self.run_id] = "running"
        self._do(controller.CheckInput(task_id="check_input", definition=self.definition))

    def crawl(self):
        task = controller.StartRounds(task_id="start_rounds", trigger_dag_id="crawl_round", definition=self.definition)
        self.xcoms[TURN_TASK, None] = chain = uuid.uuid4().hex
        self.session = session = task.make_session(self._context(task, {}))
        Writer(session.files, lease := Lease(session.files, 120, chain), session.settings)
        lease.close(keep=True)
        self._do(task)
        while self.rounds:
            link = session.from_form | self.rounds.pop()
            link["step"] += bool(link["previous_run_id"])
            for stage in STAGES:
                self._do(StageOperator(task_id=stage, stage=stage), link)
            self._do(NextOperator(task_id="next", trigger_dag_id="crawl_round"), link)

    def deliver(self):
        self.publish = controller.Publish(task_id="publish", crawl_id="any", definition=self.definition)
        self._do(controller.Index(task_id="index", definition=self.definition))
        self._do(controller.Sync(task_id="sync", definition=self.definition))
        self._do(self.publish)

    def to_end(self, *steps):
        try:
            for step in steps or (self.check_input, self.crawl, self.deliver):
                step()
            self.reason = self.failed_task = None
        except AirflowException:
            pass
        self.state = self.airflow.states[self.run_id] = "failed" if self.reason else "success"
        return self

    @property
    def event(self):
        return self.events[self.publish.outlets[0]].extra


@contextmanager
def served_dashboard():
    server = uvicorn.Server(uvicorn.Config(dashboard.app, port=(port := free_port()), log_config=None, loop="asyncio"))
    (thread := threading.Thread(target=server.run)).start()
    try:
        wait_until(lambda: server.started)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.should_exit = True
        thread.join()
