"""What is taken from a page beyond its text: main content, fields, assets and forms."""
