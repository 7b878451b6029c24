"""Stored responses and their text: WARC files, the fetch journal and parse files."""
