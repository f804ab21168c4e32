"""What is kept of a window's rows: histograms, sums and counts."""
