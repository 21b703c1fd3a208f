"""How a list is made. `recommender` takes a query through the stages, one file each:

query -> precomputed, or else: retrieve -> fallback -> diversify -> predict -> explain
"""
