"""The routes of the sidecar's API, with a module for each resource or protocol. app.py mounts them."""
