"""Stage 2: batches are cut into windows, and each window becomes a mergeable summary."""
