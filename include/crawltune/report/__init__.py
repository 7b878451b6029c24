"""Read-only views of a crawl."""
