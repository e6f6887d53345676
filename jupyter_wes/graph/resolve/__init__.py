"""Turns facts into edges. They are a pure function of the facts, whatever was resolved before."""
