"""The entry point: gathers the commands, and turns errors into messages and exit statuses."""

from __future__ import annotations

import gc
import os
import signal
import sys
from collections.abc import Sequence

import click

from crawltune.cli import checks, crawl, data, hadoop, reading, remove, stages, sync, tuning
from crawltune.errors import CrawlError, describe
from crawltune.support.processes import LIBRARY_SETTINGS

INTERRUPTED = 130


class _InOrder(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_InOrder,
    commands=[
        crawl.crawl,
        *stages.COMMANDS,
        sync.sync,
        remove.remove,
        *data.COMMANDS,
        *reading.COMMANDS,
        *tuning.COMMANDS,
        *checks.COMMANDS,
        hadoop.hadoop_archive,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="crawltune")
def cli() -> None:
    """A polite, incremental web crawler. Start with: crawltune crawl URL --dir DIR"""


def _fail(message: str, status: int) -> int:
    click.echo(message, err=True)
    return status


def run_command(arguments: Sequence[str] | None = None, *, owns_process: bool = False) -> int:
    """Returns the exit status."""
    try:
        return cli.main(arguments, prog_name="crawltune", standalone_mode=False, obj=owns_process) or 0
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except CrawlError as error:
        return _fail(f"Error: {error}", error.exit_status)
    except OSError as error:
        return _fail(f"Error: {describe(error)}.", 1)
    except click.Abort:
        return _fail("Stopped. Repeat the command to carry on from here.", INTERRUPTED)


def main() -> None:
    os.environ.update({**LIBRARY_SETTINGS, **os.environ})
    gc.set_threshold(50_000, 20, 100)  # imports make many objects and little garbage
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    status = run_command(owns_process=True)
    gc.freeze()  # spares the interpreter a last collection over all that the libraries loaded
    sys.exit(status)
