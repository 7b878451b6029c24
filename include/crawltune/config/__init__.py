"""The table of settings, and how a crawl's values are put together."""

from crawltune.config.load import Settings, load_settings

__all__ = ["Settings", "load_settings"]
