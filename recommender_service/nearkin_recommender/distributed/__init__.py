"""Training on a Dask cluster. It moves data and functions about, and holds no mathematics.

    parts -> ranges -> dataset -> blocks

`cluster` runs each step, and `shipping` packs what travels.

Only `--scheduler` imports this package.
"""
