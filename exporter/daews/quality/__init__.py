"""Data-quality checks of rows, values and devices, and the drift that a fault can explain."""
