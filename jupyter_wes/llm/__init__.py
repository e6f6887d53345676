"""Reaches models, and counts and prices what they are sent. Only this package imports their SDKs."""
