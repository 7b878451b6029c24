"""A crawl that is open for writing. The command line, the API and the DAG's tasks call this, and nothing below it."""

from crawltune.crawl.opening import check_input, open_crawl
from crawltune.crawl.runs import Crawl

__all__ = ["Crawl", "check_input", "open_crawl"]
