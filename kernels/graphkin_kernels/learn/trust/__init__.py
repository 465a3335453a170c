"""What surrounds a prediction: its domain, its interval, and the contributions of nodes."""
