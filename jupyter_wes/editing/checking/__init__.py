"""What a turn's edits have broken. `checker.Checker` runs the checks, most of them on a `comparison.Comparison`."""
