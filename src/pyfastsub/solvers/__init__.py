"""Solvers: a factor in, candidate models out. They know nothing of tables or folds."""
