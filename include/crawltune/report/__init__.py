"""Views of a crawl. They write nothing and decide nothing."""
