"""The tasks of a whole crawl that wait: for its turn, and for its rounds."""

from __future__ import annotations

import time
from typing import Any
from urllib.parse import urljoin

import msgspec
from airflow.sdk import AssetAlias, conf
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from crawltune.airflow.assets import ANY_CRAWL, crawl_asset, event_extra
from crawltune.airflow.deferring import Deferring
from crawltune.airflow.links import run_url
from crawltune.airflow.operators import FAILURE, TrackingLink
from crawltune.airflow.rounds import last_depth, round_run_id
from crawltune.airflow.session import Session, chain_name
from crawltune.airflow.step import FIRST_DEPTH, Step, first_depth
from crawltune.airflow.triggers import Look, OlderRunEnds, RoundsEnd, TurnComes
from crawltune.airflow.watch import free_if_abandoned
from crawltune.errors import BusyError
from crawltune.model.values import Json
from crawltune.storage.catalog import folder, lease
from crawltune.storage.history import intervals
from crawltune.support.words import outcomes_in_words

QUEUE_PATIENCE = 60.0  # seconds
LOST_LOOKS = 1000


class _Wait(Step, Deferring):
    def __init__(self, **kwargs: Any) -> None:
        kwargs["retries"] = LOST_LOOKS
        super().__init__(**kwargs)

    def has_tried_enough(self, context: Any) -> bool:
        """Its many retries are for looks that a busy Airflow loses, and not for faults of the crawl."""
        return bool(context["ti"].try_number > 2)


def _way_to_lease(session: Session) -> Json:
    record = lease.newest(session.files) or lease.Record("", "", 0, 0)
    return {"location": session.location, "connections": session.connections, "lease": msgspec.to_builtins(record)}


class TakeTurn(_Wait):
    """Takes the crawl's lease for a new chain of rounds, and returns the chain's name."""

    def _older_run(self, context: Any) -> OlderRunEnds | None:
        task = context["ti"]
        # A backfill that runs backwards starts no older run until this one ends.
        patient_until = self.waiting_since(context) + QUEUE_PATIENCE
        for state in ("queued", "running") if time.time() < patient_until else ("running",):
            if older := task.get_previous_dagrun(state):
                self.log.info("Waiting for the older run %s.", older.run_id)
                return OlderRunEnds(run=[task.dag_id, older.run_id], patient_until=patient_until)
        return None

    def look(self, context: Any) -> Look | str:
        task = context["ti"]
        with self.session(context) as (session, observer):
            if (interval := session.params.data_interval) and intervals.is_done(session.files, interval):
                raise AirflowSkipException("This interval has been crawled, so nothing is fetched again.")
            if interval and (older := self._older_run(context)):
                return older
            chain = chain_name(session.params.crawl_id, task.id)
            free_if_abandoned(task, session.files, asker=session.params.parent)
            try:
                taken = lease.Lease(session.files, session.settings.storage.lease_period, chain, session.params.parent)
            except BusyError as busy:
                observer.say(f"Waiting: {busy}")
                return TurnComes(**_way_to_lease(session))
            try:  # it commits, so that a worker can tell whether it sees the crawl
                writer = folder.Writer(session.files, taken, session.settings)
            finally:
                taken.close(keep=True)
            task.xcom_push(key=FIRST_DEPTH, value=session.rounds_done(writer.manifest) + 1)
            return chain


class FailedRoundLink(TrackingLink):
    name = "Failed round"


def _depths(session: Session) -> list[str]:
    """What each round of the chain's run has fetched."""
    manifest = folder.require(session.files)
    run = manifest.run
    rounds = [each for each in manifest.segments if run and run.name == session.chain and each.run == run.number]
    return [f"Depth {n}: {outcomes_in_words(each.verdicts)}." for n, each in enumerate(rounds, 1) if each.outcomes]


class FollowRounds(_Wait):
    operator_extra_links: Any = (FailedRoundLink(),)

    def __init__(self, *, round_dag_id: str, **kwargs: Any) -> None:
        # If `start_rounds` is tried again after it has triggered the first round, it is skipped.
        super().__init__(trigger_rule="none_failed", outlets=[AssetAlias(ANY_CRAWL)], **kwargs)
        self.round_dag_id = round_dag_id

    def _why_failed(self, task: Any, run_id: str) -> str:
        states = task.get_task_states(self.round_dag_id, run_ids=[run_id]).get(run_id, {})
        failed = next((name for name, state in states.items() if state == "failed"), None)
        reason = failed and task.xcom_pull(dag_id=self.round_dag_id, run_id=run_id, task_ids=failed, key=FAILURE)
        self.tracking_url = run_url(self.round_dag_id, run_id) + (f"/tasks/{failed}" if failed else "")
        # Only a whole address becomes a link. Without `base_url`, the one that workers use is the best guess.
        address = urljoin(conf.get("core", "execution_api_server_url", fallback="") or "", self.tracking_url)
        unknown = f"The round was marked as failed in {failed or run_id}, or has failed there and left no reason."
        return f"{reason or unknown}\nIts log: {address}\nClear this whole run to try again from there."

    def look(self, context: Any) -> Look | None:
        task, dag_id = context["ti"], self.round_dag_id
        with self.session(context) as (session, observer):
            if not session.params.chain:
                raise AirflowSkipException("No round was started.")
            if not (depth := last_depth(task, dag_id, session.chain, first_depth(task))):
                raise AirflowFailException("The run of the first round has been deleted.")
            run_id = round_run_id(session.chain, depth)
            state = task.get_dagrun_state(dag_id, run_id)
            if state == "failed":
                observer.say("\n".join(_depths(session)))
                raise AirflowFailException(self._why_failed(task, run_id))
            # A round starts the next before it ends.
            if state != "success" or last_depth(task, dag_id, session.chain, depth + 1):
                observer.say(" ".join([*_depths(session)[-1:], f"{run_id} is {getattr(state, 'value', state)}."]))
                period = session.settings.storage.lease_period
                return RoundsEnd(
                    dag_id=dag_id, chain=session.chain, depth=depth, period=period, **_way_to_lease(session)
                )
            observer.say("\n".join(_depths(session)) or "Nothing was due.")
            self.flow.add_crawl(session.files)
            # If an outage failed every request, `publish` will fail too, and a failed task cannot send an event.
            if (note := session.log.read()).failure:
                context["outlet_events"][self.outlets[0]].add(
                    crawl_asset(session.params.crawl_id), extra=event_extra(session.files, note)
                )
            return None
