"""Which URLs a crawl knows, and how they are spelled. No I/O."""
