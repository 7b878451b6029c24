"""Credentials and cookies, and where they may go."""
