"""Shell commands whose output is streamed and capped, and which can be stopped."""
