"""What has run in a notebook, and what is out of date."""
