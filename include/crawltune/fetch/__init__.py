"""HTTP, robots.txt and the per-host queues."""
