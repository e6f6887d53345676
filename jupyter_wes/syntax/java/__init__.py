"""Facts from Java."""
