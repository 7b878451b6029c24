"""The tasks of a whole crawl: check the input, take a turn, start its rounds, follow them, index, sync, publish."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import quote

from airflow.sdk import Asset, AssetAlias, BaseSensorOperator, PokeReturnValue, conf
from airflow.sdk.exceptions import AirflowFailException, AirflowRuntimeError, AirflowSkipException

from crawltune.airflow.connections import METADATA_CONNECTION, sync_url, with_metadata_store
from crawltune.airflow.links import run_url
from crawltune.airflow.operators import FAILURE, CrawlOperator, RoundTrigger, TrackingLink, round_run_id
from crawltune.airflow.params import of_run
from crawltune.airflow.session import Session, chain_name
from crawltune.airflow.watch import TURN_TASK, is_wanted
from crawltune.config.resolver import require_index_proxy
from crawltune.deliver.notices.ending import check_notice_settings, tell
from crawltune.deliver.sync.target import target_of
from crawltune.errors import BadInputError, BusyError
from crawltune.model.run import RunResult
from crawltune.model.values import Json
from crawltune.storage.catalog import folder
from crawltune.storage.catalog.lease import Lease, extend
from crawltune.storage.history import intervals
from crawltune.storage.history.run_notes import read_note
from crawltune.support.words import iso_time, outcomes_in_words

HOW_TO_STOP = (
    "To stop a crawl, mark its run as failed; a later run carries on from there. Pausing the DAG does not stop it."
)
ANY_CRAWL = "crawltune_crawls"  # an asset alias
LISTED_OUTAGES = 100
QUEUE_PATIENCE = timedelta(minutes=1)
LOST_LOOKS = 1000
CHECKED_SEEDS = 100_000
_FOR_EVER = timedelta(days=3650)


def crawl_asset(crawl_id: str) -> Asset:
    """The asset that a crawl updates each time it has finished."""
    return Asset(name=f"crawltune_{quote(crawl_id)}", uri=f"crawltune://crawls/{quote(crawl_id)}")  # in ASCII


def _interval(context: Any) -> list[float] | None:
    """A manual run fetches what is due now, whatever logical date its form gave it."""
    if context["dag_run"].run_type not in ("scheduled", "backfill"):
        return None
    return [context[f"data_interval_{edge}"].timestamp() for edge in ("start", "end")]


def _extra(session: Session, result: RunResult) -> Json:
    extra: Json = {"dir": session.files.location} | {each: result.changes[each] for each in ("new", "changed", "gone")}
    if result.not_due:
        extra["not_checked"] = result.not_due
    if days := result.unconfirmed_outages[:LISTED_OUTAGES]:
        extra["outages"] = [{"host": day.host, "reason": day.reason, "since": iso_time(day.since)} for day in days]
    return extra


class _Step(CrawlOperator):
    def __init__(self, *, definition: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.definition = definition

    def speaks_for_run(self, session: Session) -> bool:
        return True

    def make_session(self, context: Any) -> Session:
        task = context["ti"]
        link: Json = {"definition": self.definition, "interval": _interval(context)}
        link["parent"] = [task.dag_id, task.run_id]
        link |= {"chain": task.xcom_pull(task_ids=TURN_TASK), "step": 1, "previous_run_id": None}
        return Session(task, ({} if self.definition else of_run(context)) | link)


class _Wait(_Step, BaseSensorOperator):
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


def _kept_on_one_worker(session: Session) -> Iterator[str]:
    """These need a disk, so with a root on HDFS they default to the home of whichever worker runs the task."""
    if session.files.local_path(""):
        return
    settings = with_metadata_store(session.settings)
    if (
        session.options.index
        and settings.index.writer == "tantivy"
        and not (settings.index.path or settings.index.destination)
    ):
        yield "Warning: the index will lie in one worker's home. Set index.path to a shared folder, or use a server."
    if not settings.storage.metadata_url:
        yield f"Warning: profiles will lie in one worker's home. Add the connection {METADATA_CONNECTION}."


class CheckInput(_Step):
    def execute(self, context: Any) -> None:
        from crawltune.crawl import check_input
        from crawltune.engines.start import start_engine

        with self.session(context) as (session, observer):
            if session.options.engine == "hadoop" and session.files.local_path(""):
                raise BadInputError(
                    f"The engine hadoop needs CRAWLTUNE_ROOT on HDFS, and {session.files.location} is not."
                )
            with closing(start_engine(session.options.engine, session.settings, warm=False)) as engine:
                rules = check_input(session.files, session.settings, engine)
            session.config.tell(observer.say)
            observer.say(f"Options: {session.options.words}")
            if session.options.index:
                require_index_proxy(session.config)
            sync_url(session.settings)
            check_notice_settings(session.settings)
            if rejects := session.seed_list().check(rules, CHECKED_SEEDS):
                observer.say(f"Warning: these seeds are rejected, and the crawl goes on without them:{rejects}")
            for warning in _kept_on_one_worker(session):
                observer.say(warning)
            folder.latest(session.files)
            observer.say(f"The crawl {session.params.crawl_id} is kept in {session.files.location}.")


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


class StartRounds(_Step, RoundTrigger):
    def execute(self, context: Any) -> None:
        with self.session(context) as (session, observer):
            observer.say(HOW_TO_STOP)
            if context["ti"].get_dag(self.trigger_dag_id).is_paused:
                raise AirflowFailException(f"The DAG {self.trigger_dag_id} is paused, so no round could run.")
            session.keep_lease()
        self.trigger(context, session, 1)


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
            if (result := session.result()).failure:
                context["outlet_events"][self.outlets[0]].add(
                    crawl_asset(session.params.crawl_id), extra=_extra(session, result)
                )
            return True


class Index(_Step):
    def execute(self, context: Any) -> None:
        with self.session(context) as (session, observer):
            if not session.options.index:
                observer.say("This crawl does not ask for an index.")
                return
            with session.open(observer, "index") as crawl:
                crawl.index()


class Sync(_Step):
    def execute(self, context: Any) -> None:
        with self.session(context) as (session, observer):
            if not (url := sync_url(session.settings)):
                observer.say("This crawl has neither sync.connection nor sync.url.")
                return
            with session.open(observer, "sync") as crawl:
                crawl.sync(target_of(session.settings, url))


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
            result = session.result()
            observer.say(summary(result))
            if result.failure:
                raise AirflowFailException(result.failure)
            extra = _extra(session, result)
            if path := intervals.record_changes(snapshot):
                extra["changes"] = path
            if result.number == 1 or not result.rounds:  # otherwise the summary has said it
                observer.say(f"Pages: {changes_in_words(result.changes)}.")
            tell(session.files, session.settings, observer.say, result)
            session.release()
        outlet = self.outlets[0]
        if isinstance(outlet, AssetAlias):
            context["outlet_events"][outlet].add(crawl_asset(session.params.crawl_id), extra=extra)
        else:
            context["outlet_events"][outlet].extra = extra
