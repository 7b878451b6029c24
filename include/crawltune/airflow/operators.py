"""The tasks of a round. The crawler's libraries are imported only when one runs, so DAG files parse quickly."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.sdk import BaseOperator, BaseOperatorLink
from airflow.sdk.exceptions import AirflowException, AirflowFailException

from crawltune.errors import BadInputError, CrawlError
from crawltune.report.progress import LineObserver

if TYPE_CHECKING:
    from crawltune.airflow.session import Session

STAGES = ("inject", "generate", "fetch", "parse", "updatedb", "tune")


def release_crawl(context: Any) -> None:
    """The callback for a task that has failed for good. Without it, others would wait for the lease to run out."""
    from crawltune.airflow.session import Session

    with suppress(CrawlError, OSError):
        Session(context).release()


class TrackingLink(BaseOperatorLink):
    """YARN's page for the task's latest job."""

    name = "Hadoop job"

    def get_link(self, operator: BaseOperator, *, ti_key: Any) -> str:
        return getattr(operator, "tracking_url", "")


class _TaskObserver(LineObserver):
    def __init__(self, operator: _CrawlOperator, task_instance: Any) -> None:
        super().__init__(lambda line: operator.log.info("%s", line))
        self._operator, self._task_instance = operator, task_instance

    def track(self, url: str) -> None:
        self._operator.tracking_url = url
        # Airflow stores a link when the task ends. Storing it now lets it lead to the running job.
        self._task_instance.xcom_push(key=TrackingLink().xcom_key, value=url)


class _CrawlOperator(BaseOperator):
    operator_extra_links: Any = (TrackingLink(),)
    tracking_url = ""

    @contextmanager
    def session(self, context: Any) -> Iterator[tuple[Session, LineObserver]]:
        from crawltune.airflow.session import Session

        try:
            yield Session(context), _TaskObserver(self, context["ti"])
        except BadInputError as error:
            raise AirflowFailException(str(error)) from None  # trying again would not help
        except CrawlError as error:
            raise AirflowException(str(error)) from None

    def on_kill(self) -> None:
        # Airflow calls this from a signal handler and would then let the task run on. Unwinding stops its job.
        raise AirflowException("The task was stopped.")


class StageOperator(_CrawlOperator):
    """Runs one stage of the crawl that the DAG run's params describe."""

    def __init__(self, *, stage: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.stage = stage

    def execute(self, context: Any) -> None:
        with self.session(context) as (session, observer):
            if self.stage != "inject":
                with session.open(observer) as crawl:
                    result = getattr(crawl, self.stage)()
                if self.stage == "tune":
                    context["ti"].xcom_push(key="job_conf", value=result)
            elif session.params["step"] == 1:
                with session.open(observer, seeds := session.seed_list()) as crawl:
                    crawl.inject(seeds)
            else:
                observer.say("The seeds were injected at depth 1.")


class NextOperator(_CrawlOperator, TriggerDagRunOperator):
    """Starts the run for the next depth, or ends the crawl with invertlinks."""

    template_fields = ()  # what a user typed must not pass through Jinja
    operator_extra_links: Any = (TrackingLink(), *TriggerDagRunOperator.operator_extra_links)

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(logical_date=None, skip_when_already_exists=True, **kwargs)

    def execute(self, context: Any) -> None:
        from crawltune.report.summary import summarize

        with self.session(context) as (session, observer), session.open(observer) as crawl:
            step = session.params["step"]
            # A run whose generate found nothing has added no round.
            if not (crawl.run.rounds_done >= step and crawl.may_have_more()):
                crawl.finish_run()
                summary = summarize(session.files, crawl.manifest)
                observer.say(summary.text)
                if summary.all_failed:
                    raise AirflowFailException("Every request of this run failed.")
                return
        link = {"chain": session.chain, "step": step + 1, "previous_run_id": session.run_id, "seeds": []}
        self.conf, self.trigger_run_id = session.params | link, f"{session.chain}__depth_{step + 1}"
        TriggerDagRunOperator.execute(self, context)
