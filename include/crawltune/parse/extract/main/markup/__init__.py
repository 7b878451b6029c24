"""Rewrites a parsed page so that its plain text says what a reader sees. Main text and Markdown are made after it."""
