"""Upgrade: converts a folder to the newest format, in one commit."""

from __future__ import annotations

from crawltune.engines.context import Context
from crawltune.storage.manifest import FORMAT


def upgrade(context: Context) -> None:
    if context.writer.manifest.format < FORMAT:
        with context.writer.commit() as draft:
            draft.format = FORMAT
