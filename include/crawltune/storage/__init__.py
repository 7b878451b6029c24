"""The crawl folder: file systems, commits, tables, stored text and WARC."""
