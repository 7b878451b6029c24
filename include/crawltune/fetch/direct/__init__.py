"""Plain GET requests, made with little but a socket and the llhttp parser."""
