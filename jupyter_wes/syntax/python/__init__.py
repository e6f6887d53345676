"""Facts from Python source."""
