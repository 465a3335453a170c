"""Methods that compare summary statistics of graphs."""
