"""`nearkin gateway`: both services over HTTP and JSON, and a page for trying them.

`protos` and `bodies` derive the API from the proto files, and `openapi` describes it. `app` checks
each request's `headers` and passes it on to a server. The page is in page/.
"""
