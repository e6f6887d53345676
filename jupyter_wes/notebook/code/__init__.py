"""What a cell's text says that it does, and what the user's modules define. Nothing is run to find out."""
