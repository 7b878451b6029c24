"""What a run found new, changed or gone."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import pyarrow as pa

from crawltune.files import Files
from crawltune.policy.changes import changes_since
from crawltune.store import parquet
from crawltune.store.intervals import changes_path
from crawltune.store.manifest import Manifest
from crawltune.store.schemas import CHANGE, WEBPAGE

_COLUMNS = (*(name for name in CHANGE.names if name != "change"), "change_time", "first_copy_time")


def record_changes(files: Files, manifest: Manifest) -> dict[str, int | str]:
    """Counts the last run's changes, and if it has an interval, stores them under that."""
    run, counts = manifest.run, Counter(new=0, changed=0, gone=0)
    assert run

    def changes() -> Iterator[pa.Table]:
        for path in manifest.paths("webpage"):
            for pages in parquet.read(files, path, WEBPAGE, _COLUMNS):
                changed = changes_since(pages, run.changes_from or run.started)
                counts.update(changed["change"].to_pylist())
                yield changed

    if not run.interval:
        sum(map(len, changes()))
        return dict(counts)
    path = changes_path(run.interval)
    parquet.write(files, f"{path}.part", CHANGE, changes())
    files.rename(f"{path}.part", path)
    return {**counts, "changes": f"{files.location}/{path}"}
