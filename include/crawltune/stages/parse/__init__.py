"""Parse: reads the responses of a round, for the first time or again."""
