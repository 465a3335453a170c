"""Methods that search for the best matching of nodes, and prove bounds on it."""
