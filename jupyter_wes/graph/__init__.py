"""Stores facts, resolves them to edges, keeps them fresh and answers queries."""
