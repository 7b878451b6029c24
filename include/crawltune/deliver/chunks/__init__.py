"""A page's Markdown in pieces, which an edit elsewhere in the page leaves as they are."""
