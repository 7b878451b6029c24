"""Keeps tables in the user's database equal to the crawl's documents and their chunks."""
