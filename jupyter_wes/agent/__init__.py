"""Runs turns. Read session.py, turn.py, prompt.py, client.py and tools/, in that order."""
