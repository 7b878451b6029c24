"""A polite, incremental web crawler that works in rounds. docs/reference.md lists what is public."""
