"""Boosted trees on binned columns, made for selecting."""
