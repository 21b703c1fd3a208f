"""Sparse and dense linear algebra that knows nothing of users or items."""
