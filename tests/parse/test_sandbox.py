"""The process for risky work, from one task of a worker to the next."""

import os
import signal
from contextlib import closing

import psutil
import pytest

from crawltune.config import load_settings
from crawltune.parse.pipeline import Pipeline
from crawltune.parse.sandbox import Sandbox, lasting_sandbox
from tests.crawling import wait_until


def process_of(_markup):
    return os.getpid()


def process_of_task(settings):
    with closing(Pipeline(settings, sandbox_all=True, in_worker=True)) as pipeline:
        return pipeline.on_markup(process_of, b"")


@pytest.mark.slow
def test_a_workers_tasks_share_one_unless_the_users_code_runs_in_it():
    settings = load_settings()
    with closing(lasting_sandbox(settings.parsing.timeout)):
        shared = process_of_task(settings)
        assert process_of_task(settings) == shared != os.getpid()
        own = process_of_task(load_settings(None, {"parser.steps": "copy:copy"}))
        assert own != shared
        assert not psutil.pid_exists(own)


def test_one_that_dies_while_idle_costs_no_document():
    with closing(Sandbox(10)) as sandbox:
        os.kill(first := sandbox.call(os.getpid), signal.SIGKILL)
        wait_until(lambda: psutil.Process(first).status() == psutil.STATUS_ZOMBIE)
        assert sandbox.call(os.getpid) != first
