"""What every package may use: errors, text, safe imports and threads."""
