"""`daews serve`, and the commands that call a running sidecar's API."""
