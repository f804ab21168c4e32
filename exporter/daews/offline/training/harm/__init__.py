"""Trains the forecast of harm, on models that are deployed on real and on generated streams."""
