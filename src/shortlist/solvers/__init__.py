"""Factorisations, ridge and Newton's method."""
