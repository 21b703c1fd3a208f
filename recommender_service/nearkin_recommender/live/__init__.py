"""Changes that arrive while the server runs: `state` serves them, and `merging` trains on them."""
