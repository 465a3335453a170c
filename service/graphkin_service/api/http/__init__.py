"""What every request passes through: access, limits, bodies, answers and errors."""
