"""All that changes the process as a whole. Only `graphkin serve` calls it."""
