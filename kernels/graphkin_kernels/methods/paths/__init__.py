"""Shortest-path kernels."""
