"""Makes deletions final on a store that keeps old versions of files."""

from __future__ import annotations

from crawltune.model.files import TABLE_FOLDERS
from crawltune.storage.files import Files
from crawltune.storage.folder import MANIFESTS
from crawltune.storage.manifest import LEDGERS, SEGMENTS
from crawltune.storage.run_notes import CHANGES, RUNS
from crawltune.storage.schemas import SENT_FOLDER

# By name, since the user may keep other things beside a crawl.
_FOLDERS = (SEGMENTS, *TABLE_FOLDERS, LEDGERS, RUNS, CHANGES, SENT_FOLDER, MANIFESTS, "work")


def erase_old_versions(files: Files) -> None:
    files.erase_versions(_FOLDERS)
