"""The crawl folder: tables, segments, WARC and commits."""
