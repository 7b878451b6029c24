"""Documents, the writers that send them to an index, and search."""
