"""Array types and the few operations that every statistical stage needs."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def ratio(top: ArrayLike, bottom: ArrayLike, otherwise: float = 0.0) -> Floats:
    """`top / bottom`, and `otherwise` where the divisor is not positive."""
    divisor = np.asarray(bottom)
    usable = divisor > 0
    return np.where(usable, np.asarray(top) / np.where(usable, divisor, 1), otherwise)
