"""What a turn's edits have broken."""
