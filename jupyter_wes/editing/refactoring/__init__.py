"""Renames and moves, as pure functions from the graph and the documents to changes. Start at `rename.py`."""
