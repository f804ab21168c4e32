"""Versions of a model's reference: proposals, validation, approval, rollback and recalibration."""
