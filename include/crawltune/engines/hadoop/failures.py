"""Says why a job failed, or could not be submitted."""

from __future__ import annotations

import re

from crawltune.engines.hadoop.exchange import Exchange, plain_id
from crawltune.engines.hadoop.history import HistoryError, JobHistory
from crawltune.errors import BadInputError, CrawlError
from crawltune.model.values import Json

SHOWN_LINES = 25
NOISE = re.compile(r"\s+at |\s+\.\.\. \d+ more|log4j:|packageJobJar:|SLF4J:|\S+ \S+ +(INFO|WARN) |\s*$")
# Statuses 126 and 127 are those of `env` when it cannot start the interpreter; -P came with Python 3.11.
NO_PYTHON = re.compile(r"failed with code 12[67]\b|ModuleNotFoundError|ImportError|No module named|Unknown option: -P")
NO_MEMORY = re.compile(r"beyond (the )?'?(physical|virtual)'? memory|OutOfMemoryError|Java heap space", re.IGNORECASE)
MEMORY_ADVICE = "Raise mapreduce.map.memory.mb or mapreduce.reduce.memory.mb."


def gist(log: str) -> str:
    """Without Java's stacks and chatter."""
    return "\n".join([line for line in log.splitlines() if not NOISE.match(line)][-SHOWN_LINES:])


def _python_advice(python: str) -> str:
    return (
        f"The workers need Python 3.11 or later with crawltune at {python}. Set hadoop.python to such an interpreter, "
        "or hadoop.python.archive to what `crawltune hadoop-archive` prints."
    )


def submission_error(job_name: str, log: str) -> CrawlError:
    message = f"Hadoop did not accept the {job_name} job:\n{gist(log) or log[-2000:]}"
    if re.search(r"unknown queue|non-leaf queue|cannot submit applications to queue", log, re.IGNORECASE):
        return BadInputError(f"{message}\nSet hadoop.queue to a queue that you may use.")
    if re.search(r"GSSException|cannot authenticate via", log):
        return CrawlError(f"{message}\nJava may need -Djava.security.krb5.conf=FILE in HADOOP_CLIENT_OPTS.")
    if "Permission denied" in log:
        return CrawlError(f"{message}\nChoose another user with HADOOP_USER_NAME or webhdfs://USER@host.")
    return CrawlError(message)


def explain(job_name: str, application: Json, exchange: Exchange, history: JobHistory, user: str, python: str) -> str:
    """The task's own account if it left one, and else what Hadoop saw of it."""
    diagnostics = application.get("diagnostics") or ""
    name = f"The {job_name} job ({application['id']})"
    if application["finalStatus"] == "KILLED":
        return f"{name} was killed. {gist(diagnostics)}".rstrip()
    task = found[0] if (found := re.search(r"task_\d+_\d+_[mr]_\d+", diagnostics)) else ""
    advice = ""
    seen: tuple[str, ...]
    if not (text := exchange.read_failure(plain_id(task))):
        try:
            seen = history.failed_attempt(application["id"], task, user) if task else ()
        except HistoryError as error:
            seen = (f"{error}, so the cause is unknown.",)
            advice = _python_advice(python)
        text = "\n".join(filter(None, [f"{name} failed:", *map(gist, (diagnostics, *seen))]))
    if NO_PYTHON.search(text):
        advice = _python_advice(python)
    elif NO_MEMORY.search(text):
        advice = MEMORY_ADVICE
    logs = f"Logs: {application['trackingUrl']}" if application.get("trackingUrl") else ""
    return "\n".join(filter(None, [text.rstrip(), advice, logs]))
