"""Whether two copies of a page say the same, and their diff."""
