"""Ratings, histories and the catalog, and the readers that make them of files."""
