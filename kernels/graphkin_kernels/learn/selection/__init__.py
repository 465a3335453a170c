"""Choosing methods and predictors by cross-validation."""
