"""Seed lists: their files, lines and spreadsheet columns."""
