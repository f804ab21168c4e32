"""A module for each group of routes; app.py mounts them."""
