"""Chooses the slice, lays out the prompt and accounts for it.

`slicer.build_slice` is the way in: `retrieval` finds candidates, `packing` fits them into the budget, and `sent` holds
back what the model already has. `layout` turns the result into a question's blocks.
"""
