"""What an exact search can say of one graph."""

ABSENT, FOUND, UNDECIDED = range(3)
