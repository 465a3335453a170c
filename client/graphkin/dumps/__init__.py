"""Graphs written to files that `read_graphs` reads again without loss."""
