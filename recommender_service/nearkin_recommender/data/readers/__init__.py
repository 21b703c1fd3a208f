"""Reads a name, a folder, an archive, a file, a folder of parts or a DataFrame.

sources, folders -> parts (roles, rows, items) -> survey (feedback) -> a Dataset
"""
