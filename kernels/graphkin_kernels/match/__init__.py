"""Exact questions about pairs of graphs: filter by cheap bounds, then verify by search."""
