"""The pages for whoever is on call."""
