"""What takes the place of a long history: the pinned record, pointers, and the turns that stay."""
