"""Ends a run with its notice, however it ends."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

from crawltune.config import Settings
from crawltune.errors import BadInputError, BusyError, CrawlError, describe
from crawltune.model.run import RunResult
from crawltune.storage.catalog.folder import latest
from crawltune.storage.fs import Files
from crawltune.storage.history.run_log import RunLog
from crawltune.storage.history.run_notes import read_note


class DeliveryError(CrawlError):
    """A run has ended, and then its index or its sync has failed."""

    def __init__(self, cause: CrawlError, result: RunResult) -> None:
        super().__init__(" ".join(filter(None, [result.failure, str(cause)])))
        self.exit_status, self.result = cause.exit_status, result


def check_notice_settings(settings: Settings) -> None:
    if settings.notices.url:
        from crawltune.deliver.notices.services import services_in

        services_in(settings.notices.url)


def tell(
    files: Files, settings: Settings, say: Callable[[str], None], result: RunResult | None, failure: str | None = None
) -> None:
    """Nothing that goes wrong here fails the run."""
    if settings.notices.url:
        from crawltune.deliver.notices.outbox import notify

        try:
            notify(files, settings, say, result, failure or (result.failure if result else None))
        except Exception as error:  # a library's message could hold a URL
            reason = str(error) if isinstance(error, CrawlError) else type(error).__name__
            say(f"Warning: the run's notice has failed: {reason}")


def reason_of(error: Exception) -> str:
    """A library's message could hold a secret."""
    reason = str(error) if isinstance(error, CrawlError) else describe(error) if isinstance(error, OSError) else ""
    return reason or type(error).__name__


def with_notice(
    files: Files, settings: Settings, say: Callable[[str], None], run: Callable[[RunLog], RunResult]
) -> RunResult:
    """Raises CrawlError if the run's record says that it has failed."""
    check_notice_settings(settings)
    log = RunLog(files)
    try:
        result = run(log)
    except BusyError:  # the other writer's run is the one that counts
        raise
    except Exception as error:
        with suppress(CrawlError, OSError):
            if not isinstance(error, BadInputError) and latest(files):  # bad input changes nothing
                log.stop(reason_of(error))
        tell(files, settings, say, error.result if isinstance(error, DeliveryError) else None, reason_of(error))
        raise
    tell(files, settings, say, result)
    if reason := read_note(files, result.number).reason:
        raise CrawlError(reason)
    return result
