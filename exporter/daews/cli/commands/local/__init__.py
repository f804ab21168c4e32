"""Commands that work on local files, and need no running sidecar."""
