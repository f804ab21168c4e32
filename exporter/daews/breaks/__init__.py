"""Finds breaks: sudden changes that a fault upstream explains better than the season does."""
