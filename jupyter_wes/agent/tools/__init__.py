"""What the model can call. base.py says what a tool is, and registry.py lists them all."""
