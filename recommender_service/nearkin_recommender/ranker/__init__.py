"""The learned ranker: `features` of a user's candidates, and a small `network` that scores them."""
