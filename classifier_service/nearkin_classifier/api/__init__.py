"""The classifier's own gRPC API, and the Open Inference Protocol beside it."""
