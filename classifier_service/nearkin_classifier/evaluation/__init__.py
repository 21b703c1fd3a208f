"""Measuring a classifier on held-out rows, and reporting the result."""
