"""Stage 3: checks of the pipeline, and the drift that a fault can explain."""
