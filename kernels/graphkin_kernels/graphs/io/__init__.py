"""The JSON forms of a graph: reading them, checking them, and making a GraphBatch."""
