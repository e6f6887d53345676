"""Turns the text of one file into facts. Knows nothing of other files, or of SQLite."""
