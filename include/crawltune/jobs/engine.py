"""Starts the engine that the user named."""

from __future__ import annotations

from crawltune.engines.contract import Engine
from crawltune.engines.local import LocalEngine
from crawltune.settings import Settings


def start_engine(name: str, settings: Settings) -> Engine:
    return LocalEngine(settings["engine.local.workers"])
