"""Trains the model that chooses a page's main content."""
