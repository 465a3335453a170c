"""What looks at all the rows of an index at once: pairs, clusters, diverse picks, outliers."""
