"""From a response's bytes to title, text and links. No I/O."""
