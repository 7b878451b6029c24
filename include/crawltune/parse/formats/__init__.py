"""A parser for each type of body."""
