"""Makes deletions final on a store that keeps old versions of files."""

from __future__ import annotations

from crawltune.model.files import TABLE_FOLDERS
from crawltune.storage.catalog.folder import MANIFESTS
from crawltune.storage.catalog.manifest import SEGMENT_LISTS, SEGMENTS
from crawltune.storage.fs import Files
from crawltune.storage.fs.base import WORK
from crawltune.storage.history.run_notes import CHANGES, RUNS
from crawltune.storage.schemas import SENT_FOLDER

# By name, since the user may keep other things beside a crawl.
_FOLDERS = (SEGMENTS, *TABLE_FOLDERS, SEGMENT_LISTS, RUNS, CHANGES, SENT_FOLDER, MANIFESTS, WORK)


def erase_old_versions(files: Files) -> None:
    files.erase_versions(_FOLDERS)
