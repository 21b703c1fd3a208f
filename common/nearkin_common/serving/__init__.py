"""The gRPC server that both services run in.

`supervisor` starts the workers. In each, `worker` runs a gRPC server and `reloading` keeps its
model current. `router` checks each call's `access` and runs its servicer on one of the `pools`.
`public` lists what the public token may do.
"""
