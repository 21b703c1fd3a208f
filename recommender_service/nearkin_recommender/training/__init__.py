"""From a data set to a model. What grows with the ratings is summed over blocks of users."""
