"""Changes to files and cells: proposing them, making them byte for byte, checking them and taking them back.

An edit goes through `proposing` (a request to a `Change`), `change_sets` (many as one), `documents` (to the open
editor, or to `disk`) and `checking`. `reversing` gives the change that undoes it, once `moved_files` has found the
file; `hunks` and `tracing` find its lines.
"""
