"""How a list is made. `recommender` takes a query through the stages, one file each:

precomputed, or else: place -> retrieve -> rank -> fallback -> diversify -> predict -> explain
"""
