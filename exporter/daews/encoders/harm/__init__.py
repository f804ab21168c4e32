"""The forecast of harm: whether a model's loss will be beyond its tolerance over the coming week."""
