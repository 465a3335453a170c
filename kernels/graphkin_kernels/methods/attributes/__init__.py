"""Kernels for graphs with numeric attributes."""
