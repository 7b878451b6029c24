"""From bytes to text: compression, charsets, and the parts of a text that differ with every request."""
