"""The change log: what has changed since training, durable and in one order.

`location` opens a model's `log`, which lies in a `database` that users call its store. Each worker
follows the log with a `replica`, which is `dormant` while there is none.
 What a change means is up to the service.
"""
