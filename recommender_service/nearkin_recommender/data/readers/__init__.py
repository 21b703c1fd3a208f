"""Reads a name, a folder, an archive, a file, a folder of parts or a DataFrame.

sources, folders -> parts (shapes, roles, contents, rows, items) -> survey (feedback) -> a Dataset
"""
