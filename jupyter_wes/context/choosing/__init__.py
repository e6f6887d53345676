"""What a slice may hold: where a question starts, what the graph confirms around it, and what is related."""
