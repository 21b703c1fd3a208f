"""The recommender's commands. Each imports only what it needs, to keep `serve` and --help quick."""
