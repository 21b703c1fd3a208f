"""The lists that the recommender serves, and the events that follow from them."""
