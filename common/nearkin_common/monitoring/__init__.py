"""What a service answers in production.

In each worker a service's monitor counts the answers. Ten times a second its `overview` takes a
tally from it to the server's one `ledger`, from which GetOverview and the `metrics` both read.
"""
