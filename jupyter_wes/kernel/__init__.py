"""The entry points inside a kernel: the magic, and the link to the lab extension."""
