"""Repeat a selection on parts of the rows, to learn how far to trust it."""
