"""Errors whose message is all that a user needs, so they are shown without a traceback."""

import errno
import os

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class CrawlError(Exception):
    """The work could not be done."""

    exit_status = 1


class BadInputError(CrawlError):
    """Something that the user gave is wrong. Nothing was changed."""

    exit_status = 2


class BusyError(CrawlError):
    """Another writer holds the crawl."""


class JobError(CrawlError):
    """A job failed. The crawl is as it was at the last commit."""


def is_out_of_space(error: JobError) -> bool:
    """A task's error arrives as text, from this machine or from Hadoop."""
    marks = (*map(os.strerror, _NO_ROOM), "QuotaExceededException", "DiskOutOfSpaceException")
    return any(mark in str(error) for mark in marks)


def describe(error: OSError) -> str:
    """An operating system error as a phrase, without the errno."""
    reason = error.strerror or str(error)
    if error.errno in _NO_ROOM:
        reason += " (make room, and repeat the command: what was committed is intact)"
    return f"{error.filename}: {reason}" if error.filename else reason
