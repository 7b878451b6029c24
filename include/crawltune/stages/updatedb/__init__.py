"""UpdateDB: applies a round's outcomes and links to the tables."""
