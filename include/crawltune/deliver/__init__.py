"""What leaves a crawl: each page's content, for exports, indexes and destinations."""
