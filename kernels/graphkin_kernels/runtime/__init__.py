"""How work is run: budgets, threads, other machines, warnings and the cache of compiled code."""
