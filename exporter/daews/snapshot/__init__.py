"""Stage 8: the immutable view that a scrape reads."""
