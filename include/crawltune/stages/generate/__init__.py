"""Generate: chooses the URLs of a round, and deals them into fetch lists."""
