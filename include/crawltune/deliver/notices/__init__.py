"""One message for a run, through Apprise."""
