"""Decides what may leave the machine, and masks the rest."""
