"""The gRPC API: it checks requests, asks the pipeline or the store, and writes replies."""
