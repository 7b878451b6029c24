"""Gets pages out of a crawl: as a stream, in a file format, or one whole record."""
