"""The search indexes of a process, kept up to date from the store."""
