"""Compares each window with the references, and scores its drift within the false-alert budget."""
