"""Reading data files: their tables, their columns, and what it takes to load them. Start at `reading.py`."""
