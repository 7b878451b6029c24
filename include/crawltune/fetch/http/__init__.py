"""One request and its response: the clients, name look-ups and the address guard."""
