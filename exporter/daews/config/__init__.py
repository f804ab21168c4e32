"""What the user asks for: the schema of daews.yaml and its loader."""
