"""Tells a host's outage from the loss of single pages, while it is fetched."""
