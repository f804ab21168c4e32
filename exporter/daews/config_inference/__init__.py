"""What `daews init` knows: from a table to a commented config."""
