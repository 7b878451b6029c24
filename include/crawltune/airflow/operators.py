"""The tasks of a round. The crawler's libraries are imported only when one runs, so DAG files parse quickly."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.sdk import BaseOperator, BaseOperatorLink
from airflow.sdk.exceptions import AirflowException, AirflowFailException

from crawltune.airflow import lineage, metrics
from crawltune.airflow.connections import sync_url
from crawltune.airflow.lineage import Flow
from crawltune.airflow.params import crawl_params, of_run
from crawltune.airflow.recording import log_legibly, reason_in, record_failure
from crawltune.airflow.rounds import round_run_id
from crawltune.airflow.session import Session
from crawltune.deliver.notices.ending import tell
from crawltune.deliver.sync.target import target_of
from crawltune.errors import BadInputError, CrawlError, describe
from crawltune.model.values import Json
from crawltune.report.advice import without_flags
from crawltune.report.progress import LineObserver
from crawltune.storage.history.run_log import LONGEST_ERROR, without_secrets

if TYPE_CHECKING:
    from crawltune.crawl import Crawl

FAILURE = "failure"  # the XCom that says why a task failed
STAGES = ("inject", "generate", "fetch", "parse", "updatedb", "tune")


def release_crawl(context: Any) -> None:
    """The callback for a task that has failed for good. Without it, others would wait for the lease to run out."""
    record_failure(context)
    with suppress(CrawlError, OSError):
        session = (task := context["task"]).make_session(context)
        session.release()
        if task.speaks_for_run(session):
            session.tell_failure(reason_in(context), lambda line: task.log.info("%s", line))


class TrackingLink(BaseOperatorLink):
    """YARN's page for the task's latest job."""

    name = "Hadoop job"

    def get_link(self, operator: BaseOperator, *, ti_key: Any) -> str:
        return getattr(operator, "tracking_url", "")


class _TaskObserver(LineObserver):
    def __init__(self, operator: CrawlOperator, task_instance: Any) -> None:
        super().__init__(lambda line: operator.log.info("%s", without_flags(line)))
        self._operator = operator
        self._task_instance = task_instance

    def track(self, url: str) -> None:
        self._operator.tracking_url = url
        # Airflow stores a link when the task ends. Storing it now lets it lead to the running job.
        self._task_instance.xcom_push(key=TrackingLink().xcom_key, value=url)


class CrawlOperator(BaseOperator):
    tracking_url = ""
    follows_rounds = False  # it works on a run whose rounds have ended

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{"on_failure_callback": release_crawl, **kwargs})
        self.flow = Flow()

    def get_openlineage_facets_on_complete(self, task_instance: Any) -> Any:
        return self.flow.for_provider()

    def make_session(self, context: Any) -> Session:
        return Session(context["ti"], of_run(context))

    def speaks_for_run(self, session: Session) -> bool:
        """A round that another DAG has started fails that DAG too, and one notice is enough."""
        return not session.params.parent

    @contextmanager
    def session(self, context: Any) -> Iterator[tuple[Session, LineObserver]]:
        try:
            yield self.make_session(context), _TaskObserver(self, context["ti"])
        except (CrawlError, OSError, AirflowFailException) as error:
            reason = without_secrets(
                f"This worker cannot use the crawl's folder: {describe(error)}."
                if isinstance(error, OSError)
                else str(error)
            )
            log_legibly(self, reason)
            context["ti"].xcom_push(key=FAILURE, value=reason[:LONGEST_ERROR])
            is_final = isinstance(error, BadInputError | AirflowFailException) or self.has_tried_enough(context)
            raise (AirflowFailException if is_final else AirflowException)(reason) from None

    def has_tried_enough(self, context: Any) -> bool:
        """Airflow counts the attempts, unless a task does it better."""
        return False

    def on_kill(self) -> None:
        # Airflow calls this from a signal handler and would then let the task run on. Unwinding stops its job.
        raise AirflowException("The task was stopped.")


def _finish(session: Session, crawl: Crawl, flow: Flow) -> None:
    """A parent has tasks of its own for the deliveries, and first tells the asset of an outage."""
    is_alone = not session.params.parent
    had_ended = crawl.run.finished
    result = crawl.end_run()
    if not had_ended:
        metrics.run_has_ended(session.params.crawl_id, result)
    if is_alone:
        flow.add_crawl(session.files)
    if is_alone and session.options.index:
        crawl.index()
    if is_alone and (url := sync_url(session.settings)):
        crawl.sync(target := target_of(session.settings, url))
        flow.add_sync(session.files, target)
    if result.failure and (is_alone or not result.unconfirmed_outages):
        raise AirflowFailException(result.failure)
    if is_alone:
        session.log.close()
        tell(session.files, session.settings, crawl.context.observer.say, result)


class StageOperator(CrawlOperator):
    """Runs one of STAGES, or `finish`, which ends the run and frees the crawl.

    `crawl` holds any of the `crawl` DAG's params. What it leaves out comes from the DAG run's own.
    """

    operator_extra_links: Any = (TrackingLink(),)

    def __init__(self, *, stage: str, crawl: Json | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if stage not in (*STAGES, "finish"):
            raise ValueError(f"stage must be one of {', '.join(STAGES)} or finish, not {stage!r}")
        if unknown := (crawl or {}).keys() - crawl_params().keys():
            raise ValueError(f"crawl may hold {', '.join(crawl_params())}, but not {', '.join(sorted(unknown))}")
        self.stage = stage
        self.crawl = crawl

    def make_session(self, context: Any) -> Session:
        return Session(context["ti"], of_run(context), self.crawl)

    def _run(self, session: Session, observer: LineObserver) -> Any:
        if self.stage != "inject":
            with session.open(observer, self.stage) as crawl:
                if self.stage == "tune":
                    return crawl.tune(explain=True)
                return _finish(session, crawl, self.flow) if self.stage == "finish" else getattr(crawl, self.stage)()
        if session.params.previous_run_id:
            return observer.say("An earlier round has injected the seeds.")
        with session.open(observer, self.stage, seeds := session.seed_list()) as crawl:
            session.config.tell(observer.say)
            return crawl.prepare(seeds)

    def execute(self, context: Any) -> None:
        with self.session(context) as (session, observer):
            result = self._run(session, observer)
        if self.stage == "tune":
            context["ti"].xcom_push(key="job_conf", value=result)
        elif self.stage == "generate":
            context["ti"].xcom_push(key="round", value=result and result.round)


class RoundTrigger(CrawlOperator, TriggerDagRunOperator):
    template_fields = ()  # what a user typed must not pass through Jinja

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(logical_date=None, skip_when_already_exists=True, **kwargs)

    def trigger(self, context: Any, session: Session, depth: int, **link: Any) -> None:
        self.conf = session.from_form | {"chain": session.chain, "step": depth, **link}
        self.trigger_run_id = round_run_id(session.chain, depth)
        # SQLite's clock has whole seconds, so a run that may start "now" would wait for the next one.
        self.run_after = datetime.now(UTC) - timedelta(seconds=1)
        self.openlineage_inject_parent_info = lineage.is_on()  # which else takes half a second to find out
        TriggerDagRunOperator.execute(self, context)


class NextOperator(RoundTrigger):
    """Starts the run for the next depth, or ends the crawl with invertlinks."""

    operator_extra_links: Any = (TrackingLink(), *TriggerDagRunOperator.operator_extra_links)

    def execute(self, context: Any) -> None:
        with self.session(context) as (session, observer), session.open(observer, "next") as crawl:
            step = session.params.step
            had_work = context["ti"].xcom_pull(task_ids="generate", key="round")
            if not (had_work and crawl.may_have_more()):
                _finish(session, crawl, self.flow)
                return
        self.trigger(context, session, step + 1, previous_run_id=context["run_id"], seeds=[])
