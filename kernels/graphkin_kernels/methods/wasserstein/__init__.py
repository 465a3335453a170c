"""Embeddings and distances by optimal transport."""
