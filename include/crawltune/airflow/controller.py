"""The tasks of a whole crawl that do its work: check the input, start its rounds, index, sync, publish."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from airflow.sdk import AssetAlias
from airflow.sdk.exceptions import AirflowFailException

from crawltune.airflow.assets import ANY_CRAWL, crawl_asset, event_extra
from crawltune.airflow.connections import METADATA_CONNECTION, sync_url, with_metadata_store
from crawltune.airflow.links import ui_root
from crawltune.airflow.operators import RoundTrigger, TrackingLink
from crawltune.airflow.session import Session
from crawltune.airflow.sites import grant_sites
from crawltune.airflow.step import Step, first_depth
from crawltune.config.resolver import require_index_proxy
from crawltune.deliver.notices.ending import check_notice_settings, tell
from crawltune.deliver.sync.target import target_of
from crawltune.errors import BadInputError
from crawltune.model.run_note import Phase, RunState
from crawltune.storage.catalog import folder
from crawltune.storage.history import intervals

if TYPE_CHECKING:
    from crawltune.crawl import Crawl
    from crawltune.engines.context import Observer

HOW_TO_STOP = (
    "To stop a crawl, mark its run as failed; a later run carries on from there. Pausing the DAG does not stop it."
)
CHECKED_SEEDS = 100_000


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


class CheckInput(Step):
    def execute(self, context: Any) -> None:
        from crawltune.crawl import check_input
        from crawltune.engines.start import start_engine

        with self.session(context) as (session, observer):
            session.log.enter(Phase.INPUT)
            if session.options.engine == "hadoop" and session.files.local_path(""):
                raise BadInputError(
                    f"The engine hadoop needs CRAWLTUNE_ROOT on HDFS, and {session.files.location} is not."
                )
            session.config.check(session.params.asked)
            grant_sites(session.settings)
            with closing(start_engine(session.options.engine, session.settings, warm=0)) as engine:
                rules = check_input(session.files, session.settings, engine)
            session.config.tell(observer.say)
            self.log.info("Options: %s", session.options.words)  # as the command spells them
            if session.options.index:
                require_index_proxy(session.config)
            sync_url(session.settings)
            check_notice_settings(session.settings)
            if rejects := session.seed_list().check(rules, CHECKED_SEEDS):
                observer.say(f"Warning: these seeds are rejected, and the crawl goes on without them:{rejects}")
            for warning in _kept_on_one_worker(session):
                observer.say(warning)
            observer.say(f"The crawl {session.params.crawl_id} is kept in {session.files.location}.")
            if (interval := session.params.data_interval) and intervals.is_done(session.files, interval):
                session.log.withdraw()  # the next task skips the run
            else:
                session.log.enter(Phase.TURN)


class StartRounds(Step, RoundTrigger):
    def execute(self, context: Any) -> None:
        with self.session(context) as (session, observer):
            session.log.enter(Phase.ROUNDS)
            observer.say(HOW_TO_STOP)
            if context["ti"].get_dag(self.trigger_dag_id).is_paused:
                raise AirflowFailException(f"The DAG {self.trigger_dag_id} is paused, so no round could run.")
        self.trigger(context, session, first_depth(context["ti"]))


class _Delivery(Step):
    follows_rounds = True

    @contextmanager
    def delivering(self, session: Session, observer: Observer, phase: Phase) -> Iterator[Crawl]:
        """If only this task of a finished run was cleared, no `publish` follows that would close the run again."""
        note = session.log.read()
        if note.number:
            session.log.enter(phase)
        with session.open(observer, phase.value) as crawl:
            yield crawl
        if note.state in (RunState.SUCCEEDED, RunState.SKIPPED):
            session.log.close()
            session.release()


class Index(_Delivery):
    def execute(self, context: Any) -> None:
        with self.session(context) as (session, observer):
            if not session.options.index:
                observer.say("This crawl does not ask for an index.")
                return
            with self.delivering(session, observer, Phase.INDEX) as crawl:
                crawl.index()


class Sync(_Delivery):
    def execute(self, context: Any) -> None:
        with self.session(context) as (session, observer):
            if not (url := sync_url(session.settings)):
                observer.say("This crawl has neither sync.connection nor sync.url.")
                return
            with self.delivering(session, observer, Phase.SYNC) as crawl:
                crawl.sync(target := target_of(session.settings, url))
            self.flow.add_sync(session.files, target)


class ChangesLink(TrackingLink):
    name = "Changes"


class Publish(Step):
    """Records the run's changes, updates the crawl's asset, and frees the crawl."""

    operator_extra_links: Any = (ChangesLink(),)
    follows_rounds = True

    def __init__(self, *, crawl_id: str | None = None, **kwargs: Any) -> None:
        super().__init__(outlets=[crawl_asset(crawl_id) if crawl_id else AssetAlias(ANY_CRAWL)], **kwargs)

    def execute(self, context: Any) -> None:
        from crawltune.report.runs import first_changes, found_in_words
        from crawltune.report.summary import summary

        with self.session(context) as (session, observer):
            session.require_folder()
            snapshot = folder.snapshot(session.files)
            run = snapshot.manifest.run
            if not (run and run.name == session.chain and run.finished):
                raise AirflowFailException(
                    "This run did not finish its crawl, or another has followed it. Clear all of it."
                )
            session.log.enter(Phase.PUBLISH)
            result, note = session.result(), session.log.read()
            observer.say(summary(result))
            if note.failure:
                raise AirflowFailException(note.failure)
            extra = event_extra(session.files, note)
            if path := intervals.record_changes(snapshot):
                extra["changes"] = path
            crawl_id = quote(session.params.crawl_id)
            self.tracking_url = f"{ui_root()}/crawltune/crawls/{crawl_id}?view=changes&run={note.number}"
            found = f"Run {note.number} of {session.params.crawl_id}: {found_in_words(note)}"
            observer.say("\n".join([found, *first_changes(snapshot), f"Its changes: {self.tracking_url}"]))
            tell(session.files, session.settings, observer.say, result)
            session.log.close()
            session.release()
        outlet = self.outlets[0]
        if isinstance(outlet, AssetAlias):
            context["outlet_events"][outlet].add(crawl_asset(session.params.crawl_id), extra=extra)
        else:
            context["outlet_events"][outlet].extra = extra
