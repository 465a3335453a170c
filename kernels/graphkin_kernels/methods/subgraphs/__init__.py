"""Kernels that count subgraphs and subtrees."""
