"""Exact search of sparse maps: their layout in a segment, how it is built, and the scan."""
