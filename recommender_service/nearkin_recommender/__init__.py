"""The recommender service: item-based collaborative filtering.

data -> training (fits the scorers) -> model -> pipeline (with live changes) -> api
"""
