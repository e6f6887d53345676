"""A Jupyter assistant that sends the right code, not whole files, and shows what each turn cost."""

__version__ = "0.1.0"
