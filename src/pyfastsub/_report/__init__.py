"""Summaries and plots, made from plain values."""
