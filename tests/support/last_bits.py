"""Results whose last bits depend on the routines that NumPy, OpenBLAS and PyTorch have chosen."""

import numpy as np
import torch


def last_bits() -> list[bytes]:
    values = np.random.default_rng(0).normal(size=(200, 200)).astype(np.float32)
    tensor = torch.from_numpy(values)
    found = np.exp(values), values @ values, (tensor @ tensor).numpy(), tensor.softmax(1).numpy()
    return [each.tobytes() for each in found]
