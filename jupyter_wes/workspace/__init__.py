"""Finds a project's root, its state folder, its settings and its files."""
