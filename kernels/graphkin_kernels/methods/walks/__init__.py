"""Random-walk kernels."""
