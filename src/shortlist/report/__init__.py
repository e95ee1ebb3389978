"""Renderers of a plain result: text, page and plots."""
