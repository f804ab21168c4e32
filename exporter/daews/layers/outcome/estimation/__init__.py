"""What the reference says a row's label should be, and how far the real label is from that."""
