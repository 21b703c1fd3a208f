"""The commands that work on a model folder of either kind."""
