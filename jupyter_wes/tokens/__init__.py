"""Counts tokens, and turns reported usage into money."""
