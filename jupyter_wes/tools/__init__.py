"""What the model can call: a module for each tool."""
