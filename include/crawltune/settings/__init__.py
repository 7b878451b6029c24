"""The table of settings, and how a crawl's values are put together."""

from crawltune.settings.load import Settings, load_settings

__all__ = ["Settings", "load_settings"]
