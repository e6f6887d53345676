"""Looks at this kernel's objects without running the project's code."""
