"""Finds the candidates for a slice: what a question points at, and what surrounds that."""
