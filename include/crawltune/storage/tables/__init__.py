"""The `webpage`, `host` and `link` tables."""
