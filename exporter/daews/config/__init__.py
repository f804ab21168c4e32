"""The schema of daews.yaml, its loader, and the table of what a change to each key resets."""
