"""Harm: a lasting rise in the model's loss above the reference's, and the one warning that tells of it."""
