"""Decides when an open episode fires, settles and fires again, and states its impact on the model."""
