"""The multiscale method. docs/methods/multiscale.md defines its features."""
