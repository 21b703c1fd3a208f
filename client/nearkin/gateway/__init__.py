"""`nearkin gateway`: both services over HTTP and JSON, and a page for trying them.

`server` runs `app`, which checks each request's `headers` and passes it on to a gRPC server.
`requests`, `short_forms` and `replies` turn JSON into messages and back, and `openapi` describes
them; all follow the `protos`. The page is in page/.
"""
