"""Chooses the slice, lays out the prompt and accounts for it."""
