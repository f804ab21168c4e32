"""The sidecar's HTTP and gRPC interfaces: the API, the pages and authentication."""
