"""Neutral messages, and the only imports of model SDKs."""
