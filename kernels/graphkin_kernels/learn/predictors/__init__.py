"""The predictors: how each is trained, and the arrays that serve it."""
