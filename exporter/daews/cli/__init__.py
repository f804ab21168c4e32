"""The `daews` command."""
