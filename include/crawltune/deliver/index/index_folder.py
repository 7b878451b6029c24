"""Opens the embedded index's folder, also where it is read-only, and explains why that failed."""

from __future__ import annotations

import errno
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from crawltune.errors import CrawlError

META = "meta.json"  # it lists the files of the last commit
_REPLACED = (META, ".managed.json")
_ERRNO = re.compile(r"(?:Os \{ code:|\(os error) (\d+)")


def _advice(error: Exception, is_writing: bool) -> str:
    found = _ERRNO.search(str(error))
    number = error.errno if isinstance(error, OSError) else int(found[1]) if found else None
    if "LockBusy" in str(error):
        return "another process is writing it. Wait for that to end"
    if number is None or number == errno.ENOENT:
        return f"{error}. It is damaged: delete it, and `crawltune index` makes it anew"
    if number not in (errno.EACCES, errno.EPERM, errno.EROFS):
        return f"{os.strerror(number)}. Repeat the command when that is mended"
    if is_writing:
        return f"{os.strerror(number)}. Use an account that may write there, or name another folder in index.path"
    return f"{os.strerror(number)}. Its owner must let you read the folder and every file in it"


@contextmanager
def explaining(path: Path, *, is_writing: bool) -> Iterator[None]:
    """Tantivy reports everything as a ValueError, with the system's error in its text."""
    try:
        yield
    except (ValueError, OSError) as error:
        verb = "write" if is_writing else "open"
        raise CrawlError(f"Cannot {verb} the index {path}: {_advice(error, is_writing)}.") from None


@contextmanager
def stand_in(path: Path) -> Iterator[Path]:
    """A folder of links to the index's files. Tantivy takes a lock even to read, and can take it there."""
    try:
        scratch = tempfile.TemporaryDirectory(prefix="crawltune-index-")
    except OSError:
        raise CrawlError(f"The index {path} is read-only, so set TMPDIR to a folder that you may write.") from None
    with scratch as folder:
        shutil.copyfile(path / META, Path(folder, META))
        for file in path.absolute().iterdir():
            if file.name != META and not file.name.startswith("."):
                Path(folder, file.name).symlink_to(file)
        yield Path(folder)


def share(path: Path) -> None:
    """Tantivy makes these for their owner alone, whatever the umask. They get the mode that its lock got."""
    for name in _REPLACED:
        with suppress(OSError):  # a mount without modes
            shutil.copymode(path / ".tantivy-meta.lock", path / name)
