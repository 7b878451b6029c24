"""The tasks of a whole crawl: check the input, take a turn, start its rounds, follow them, index, publish."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta
from typing import Any

from airflow.sdk import Asset, AssetAlias, BaseSensorOperator, PokeReturnValue, conf
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from crawltune.airflow.operators import CrawlOperator, RoundTrigger, round_run_id
from crawltune.airflow.session import Session, chain_name
from crawltune.airflow.watch import TURN_TASK
from crawltune.errors import BusyError
from crawltune.model.run import RunResult
from crawltune.model.values import Json
from crawltune.storage import folder, intervals
from crawltune.storage.lease import Lease
from crawltune.words import iso_time

ANY_CRAWL = "crawltune_crawls"  # an asset alias
LISTED_OUTAGES = 100
QUEUE_PATIENCE = timedelta(minutes=1)
_FOR_EVER = timedelta(days=3650)


def crawl_asset(crawl_id: str) -> Asset:
    """The asset that a crawl updates each time it has finished."""
    return Asset(name=f"crawltune_{crawl_id}", uri=f"crawltune://crawls/{crawl_id}")


def _interval(context: Any) -> list[float] | None:
    """A manual run fetches what is due now, whatever logical date its form gave it."""
    if context["dag_run"].run_type not in ("scheduled", "backfill"):
        return None
    return [context[f"data_interval_{edge}"].timestamp() for edge in ("start", "end")]


def _result(session: Session) -> RunResult:
    from crawltune.batches import keep_pandas_out
    from crawltune.stages.finish import run_result

    keep_pandas_out()
    return run_result(folder.snapshot(session.files))


def _extra(session: Session, result: RunResult) -> Json:
    extra: Json = {"dir": session.files.location} | {each: result.changes[each] for each in ("new", "changed", "gone")}
    if days := result.outages[:LISTED_OUTAGES]:
        extra["outages"] = [{"host": day.host, "reason": day.reason, "since": iso_time(day.since)} for day in days]
    return extra


class _Step(CrawlOperator):
    def __init__(self, *, definition: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.definition = definition

    def make_session(self, context: Any) -> Session:
        task = context["ti"]
        link: Json = {"definition": self.definition, "interval": _interval(context)}
        link["parent"] = [task.dag_id, task.run_id]
        link |= {"chain": task.xcom_pull(task_ids=TURN_TASK), "step": 1, "previous_run_id": None}
        return Session(task, ({} if self.definition else dict(context["params"])) | link)


class _Wait(_Step, BaseSensorOperator):
    """Holds no worker between its looks."""

    def __init__(self, **kwargs: Any) -> None:
        # After a task ends, its supervisor may linger for a heartbeat, and would then fail a look that came too soon.
        seconds = 2 + 2 * conf.getint("workers", "min_heartbeat_interval")
        super().__init__(mode="reschedule", poke_interval=seconds, timeout=_FOR_EVER, **kwargs)


class CheckInput(_Step):
    def execute(self, context: Any) -> None:
        from crawltune.urls.rules import UrlRules

        with self.session(context) as (session, observer):
            session.seed_list().check(UrlRules.from_settings(session.settings))
            folder.latest(session.files)
            observer.say(f"The crawl {session.params.crawl_id} is kept in {session.files.location}.")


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

    def poke(self, context: Any) -> PokeReturnValue | bool:
        with self.session(context) as (session, observer):
            if (interval := session.params.data_interval) and intervals.is_done(session.files, interval):
                raise AirflowSkipException("This interval has been crawled, so nothing is fetched again.")
            if interval and (older := self._older_run(context)):
                observer.say(f"Waiting for the older run {older}.")
                return False
            chain = chain_name(session.params.crawl_id, context["ti"].id)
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


class StartRounds(_Step, RoundTrigger):
    def execute(self, context: Any) -> None:
        with self.session(context) as (session, _):
            if context["ti"].get_dag(self.trigger_dag_id).is_paused:
                raise AirflowFailException(f"The DAG {self.trigger_dag_id} is paused, so no round could run.")
            session.keep_lease()
        self.trigger(context, session, 1)


class FollowRounds(_Wait):
    def __init__(self, *, round_dag_id: str, **kwargs: Any) -> None:
        # If `start_rounds` is tried again after it has triggered the first round, it is skipped.
        super().__init__(trigger_rule="none_failed", outlets=[AssetAlias(ANY_CRAWL)], **kwargs)
        self.round_dag_id = round_dag_id

    def _has_run(self, task: Any, chain: str, depth: int) -> bool:
        return bool(task.get_dr_count(self.round_dag_id, run_ids=[round_run_id(chain, depth)]))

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

    def poke(self, context: Any) -> bool:
        task = context["ti"]
        with self.session(context) as (session, observer):
            if not session.params.chain:
                raise AirflowSkipException("No round was started.")
            if not (depth := self._last_depth(task, session.chain)):
                raise AirflowFailException("The run of the first round has been deleted.")
            run_id = round_run_id(session.chain, depth)
            state = task.get_dagrun_state(self.round_dag_id, run_id)
            if state == "failed":
                raise AirflowFailException(
                    f"The round {run_id} of the DAG {self.round_dag_id} failed; its log says why. "
                    "Clear this whole run to carry on from there."
                )
            session.keep_lease()
            observer.say(f"Depth {depth}: {run_id} is {state}.")
            # A round starts the next before it ends.
            if state != "success" or self._has_run(task, session.chain, depth + 1):
                return False
            # If a bad day failed every request, `publish` will fail too, and a failed task cannot send an event.
            if (result := _result(session)).failure:
                context["outlet_events"][self.outlets[0]].add(
                    crawl_asset(session.params.crawl_id), extra=_extra(session, result)
                )
            return True


class Index(_Step):
    def execute(self, context: Any) -> None:
        with self.session(context) as (session, observer):
            if not session.params.index:
                observer.say("This crawl does not ask for an index.")
                return
            with session.open(observer) as crawl:
                crawl.index()


class Publish(_Step):
    """Records the run's changes, updates the crawl's asset, and frees the crawl."""

    def __init__(self, *, crawl_id: str | None = None, **kwargs: Any) -> None:
        super().__init__(outlets=[crawl_asset(crawl_id) if crawl_id else AssetAlias(ANY_CRAWL)], **kwargs)

    def execute(self, context: Any) -> None:
        from crawltune.report.summary import changes_in_words, summary

        with self.session(context) as (session, observer):
            session.require_folder()
            snapshot = folder.snapshot(session.files)
            run = snapshot.manifest.run
            if not (run and run.name == session.chain and run.finished):
                raise AirflowFailException(
                    "This run did not finish its crawl, or another has followed it. Clear all of it."
                )
            result = _result(session)
            observer.say(summary(result))
            if result.failure:
                raise AirflowFailException(result.failure)
            extra = _extra(session, result)
            if path := intervals.record_changes(snapshot):
                extra["changes"] = path
            if result.number == 1 or not result.rounds:  # otherwise the summary has said it
                observer.say(f"Pages: {changes_in_words(result.changes)}.")
            session.release()
        outlet = self.outlets[0]
        if isinstance(outlet, AssetAlias):
            context["outlet_events"][outlet].add(crawl_asset(session.params.crawl_id), extra=extra)
        else:
            context["outlet_events"][outlet].extra = extra
