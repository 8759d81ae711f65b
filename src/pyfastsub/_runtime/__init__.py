"""Threads, executors, budgets, progress and checks of parameters."""
