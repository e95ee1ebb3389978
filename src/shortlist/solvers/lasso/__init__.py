"""The lasso, solved for every fold and for all rows at once."""
