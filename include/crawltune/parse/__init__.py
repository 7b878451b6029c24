"""From a response to one Document: title, text and links. No network."""
