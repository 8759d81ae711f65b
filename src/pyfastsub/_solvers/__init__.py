"""Solvers: a summary in, candidate models out. They know nothing of tables or folds."""
