"""Records what each run in this kernel reads and changes."""
