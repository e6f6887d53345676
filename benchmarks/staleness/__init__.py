"""Stale marks and Run stale, beside ipyflow, on random sessions over real notebooks."""
