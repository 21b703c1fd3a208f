"""The gRPC server that both services run in.

`supervisor` starts the workers, and `growth` says when it needs another. In each, `worker` opens
the `port`, `reloading` keeps its model current, and `certificates` its TLS files. `router` checks
each call's `access` and runs it on one of the `pools`, where `routes` takes it to its servicer.
`public` lists what the public token may do, and `stalls` limits callers who stop halfway.
"""
