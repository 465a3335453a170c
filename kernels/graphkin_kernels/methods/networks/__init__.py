"""Methods for networks: by their spectra, their distances, or their named nodes."""
