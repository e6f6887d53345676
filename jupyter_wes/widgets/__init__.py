"""Draws transcripts and the meter: as text, as HTML, and as the chat widget."""
