"""Examples that are added, corrected and removed while the model is served.

The log's `changes` are played into a `roster`, which knows what each id now stands for. Serving
lays the result over a model version (`state`, `voters`, `index`, `deciders`), and training over a
table (`lineage`, `merging`).
"""
