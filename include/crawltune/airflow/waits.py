"""The tasks of a whole crawl that wait: for its turn, and for its rounds."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta
from typing import Any

from airflow.sdk import AssetAlias, BaseSensorOperator, PokeReturnValue, conf
from airflow.sdk.exceptions import AirflowFailException, AirflowRuntimeError, AirflowSkipException

from crawltune.airflow.assets import ANY_CRAWL, crawl_asset, event_extra
from crawltune.airflow.links import run_url
from crawltune.airflow.operators import FAILURE, TrackingLink, round_run_id
from crawltune.airflow.session import Session, chain_name
from crawltune.airflow.step import Step
from crawltune.airflow.watch import is_wanted
from crawltune.errors import BusyError
from crawltune.storage.catalog import folder
from crawltune.storage.catalog.lease import Lease, extend
from crawltune.storage.history import intervals
from crawltune.storage.history.run_notes import read_note
from crawltune.support.words import outcomes_in_words

QUEUE_PATIENCE = timedelta(minutes=1)
LOST_LOOKS = 1000
_FOR_EVER = timedelta(days=3650)


class _Wait(Step, BaseSensorOperator):
    """Holds no worker between its looks."""

    def __init__(self, **kwargs: Any) -> None:
        # After a task ends, its supervisor may linger for a heartbeat, and would then fail a look that came too soon.
        seconds = 2 + 2 * conf.getint("workers", "min_heartbeat_interval")
        kwargs["retries"] = LOST_LOOKS
        super().__init__(mode="reschedule", poke_interval=seconds, timeout=_FOR_EVER, **kwargs)

    def look(self, context: Any) -> PokeReturnValue | bool:
        raise NotImplementedError

    def poke(self, context: Any) -> PokeReturnValue | bool:
        try:
            return self.look(context)
        except AirflowRuntimeError as error:
            self.log.warning("Airflow did not answer, so this task looks again: %s", error)
            return False

    def has_tried_enough(self, context: Any) -> bool:
        """Its many retries are for looks that a busy Airflow loses, and not for faults of the crawl."""
        return bool(context["ti"].try_number > 2)


def _free_if_stopped(session: Session, task: Any) -> None:
    """A run that is marked as failed after its last round has no task left that could give up its lease."""
    run = manifest.run if (manifest := folder.latest(session.files)) else None
    if not (run and run.finished):
        return
    note = read_note(session.files, run.number)
    if note.dag_id and note.run_id and not is_wanted(task, [note.dag_id, note.run_id], run.name):
        extend(session.files, run.name, 0)


class TakeTurn(_Wait):
    """Takes the crawl's lease for a new chain of rounds, and returns the chain's name."""

    def _older_run(self, context: Any) -> str | None:
        task = context["ti"]
        waited = datetime.now(UTC) - (task.get_first_reschedule_date(context) or datetime.now(UTC))
        # A backfill that runs backwards starts no older run until this one ends.
        for state in ("queued", "running") if waited < QUEUE_PATIENCE else ("running",):
            if older := task.get_previous_dagrun(state):
                return str(older.run_id)
        return None

    def look(self, context: Any) -> PokeReturnValue | bool:
        with self.session(context) as (session, observer):
            if (interval := session.params.data_interval) and intervals.is_done(session.files, interval):
                raise AirflowSkipException("This interval has been crawled, so nothing is fetched again.")
            if interval and (older := self._older_run(context)):
                observer.say(f"Waiting for the older run {older}.")
                return False
            chain = chain_name(session.params.crawl_id, context["ti"].id)
            _free_if_stopped(session, context["ti"])
            try:
                lease = Lease(session.files, session.settings.storage.lease_period, chain)
            except BusyError as busy:
                observer.say(f"Waiting: {busy}")
                return False
            try:
                folder.Writer(session.files, lease, session.settings)  # so that a worker can tell if it sees the crawl
            finally:
                lease.close(keep=True)
            return PokeReturnValue(True, chain)


class FailedRoundLink(TrackingLink):
    name = "Failed round"


def _depths(session: Session) -> list[str]:
    """What each round of the chain's run has fetched."""
    manifest = folder.require(session.files)
    run = manifest.run
    rounds = [each for each in manifest.segments if run and run.name == session.chain and each.run == run.number]
    return [f"Depth {n}: {outcomes_in_words(each.outcomes)}." for n, each in enumerate(rounds, 1) if each.outcomes]


class FollowRounds(_Wait):
    operator_extra_links: Any = (FailedRoundLink(),)

    def __init__(self, *, round_dag_id: str, **kwargs: Any) -> None:
        # If `start_rounds` is tried again after it has triggered the first round, it is skipped.
        super().__init__(trigger_rule="none_failed", outlets=[AssetAlias(ANY_CRAWL)], **kwargs)
        self.round_dag_id = round_dag_id

    def _has_run(self, task: Any, chain: str, depth: int) -> bool:
        return bool(task.get_dr_count(self.round_dag_id, run_ids=[round_run_id(chain, depth)]))

    def _why_failed(self, task: Any, run_id: str) -> str:
        states = task.get_task_states(self.round_dag_id, run_ids=[run_id]).get(run_id, {})
        failed = next((name for name, state in states.items() if state == "failed"), None)
        reason = failed and task.xcom_pull(dag_id=self.round_dag_id, run_id=run_id, task_ids=failed, key=FAILURE)
        self.tracking_url = run_url(self.round_dag_id, run_id) + (f"/tasks/{failed}" if failed else "")
        return (
            f"{reason or f'The round failed in {failed or run_id}, which left no reason.'}\n"
            f"Its log: {self.tracking_url}\nClear this whole run to try again from there."
        )

    def _last_depth(self, task: Any, chain: str) -> int:
        depth = 0
        stride = 1
        while stride:
            if self._has_run(task, chain, depth + stride):
                depth = depth + stride
                stride = 2 * stride
            else:
                stride //= 2
        return depth

    def look(self, context: Any) -> bool:
        task = context["ti"]
        with self.session(context) as (session, observer):
            if not session.params.chain:
                raise AirflowSkipException("No round was started.")
            if not (depth := self._last_depth(task, session.chain)):
                raise AirflowFailException("The run of the first round has been deleted.")
            run_id = round_run_id(session.chain, depth)
            state = task.get_dagrun_state(self.round_dag_id, run_id)
            if state == "failed":
                observer.say("\n".join(_depths(session)))
                raise AirflowFailException(self._why_failed(task, run_id))
            session.keep_lease()
            # A round starts the next before it ends.
            if state != "success" or self._has_run(task, session.chain, depth + 1):
                observer.say(" ".join([*_depths(session)[-1:], f"{run_id} is {getattr(state, 'value', state)}."]))
                return False
            observer.say("\n".join(_depths(session)) or "Nothing was due.")
            # If an outage failed every request, `publish` will fail too, and a failed task cannot send an event.
            if (note := session.log.read()).failure:
                context["outlet_events"][self.outlets[0]].add(
                    crawl_asset(session.params.crawl_id), extra=event_extra(session.files, note)
                )
            return True
