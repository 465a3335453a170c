"""Histograms and Weisfeiler-Lehman kernels."""
