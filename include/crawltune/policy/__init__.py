"""What a fetch does to a page's status, score and next visit. No I/O."""
