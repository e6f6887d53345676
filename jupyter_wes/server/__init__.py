"""The Jupyter server extension: keeps indexes fresh and starts the helper kernel."""
