"""Trains the encoders. The modules that use PyTorch need the extra `train`."""
