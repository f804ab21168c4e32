"""Gradient descent, and the calibration after it. The same seed gives the same weights."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import log_softmax
from torch.nn import functional

from daews.arrays import Floats
from daews.encoders.classes import DRIFTS
from daews.offline.training.judging import Predict, is_drift
from daews.offline.training.lessons import Samples
from daews.offline.training.network import Network, NetworkDesign

_BATCH = 256
_CALIBRATED_ON = 200_000  # samples, at most


def new_network(design: NetworkDesign, seed: int) -> Network:
    torch.set_num_threads(1)  # sums over several threads depend on their number
    torch.manual_seed(seed)
    return Network(design)


def descend(network: Network, sources: Sequence[Samples], steps: int, rate: float, seed: int) -> None:
    """The sources take turns."""
    rng = np.random.default_rng(seed)
    optimiser = torch.optim.AdamW(network.parameters(), rate, weight_decay=0.1, fused=True)
    network.train()
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = rate * min(20 * (step + 1) / steps, 1 - step / steps)
        samples = sources[step % len(sources)]
        chosen = rng.integers(len(samples), size=_BATCH)
        odds, logits = network(torch.from_numpy(samples.horizons(chosen)))
        classes = torch.from_numpy(samples.classes[chosen])
        loss = functional.binary_cross_entropy_with_logits(odds, (classes >= DRIFTS.start).float())
        optimiser.zero_grad()
        (loss + functional.cross_entropy(logits, classes)).backward()
        optimiser.step()
    network.eval()


def predictor(network: Network) -> Predict:
    def predict(horizons: Floats) -> tuple[Floats, Floats]:
        with torch.no_grad():
            odds, logits = network(torch.from_numpy(horizons))
        return odds.numpy(), logits.numpy()

    return predict


def calibrate(network: Network, samples: Samples) -> None:
    """Platt scaling of the warning, and a temperature for the classes, on samples that descent never saw."""
    some = slice(None, None, len(samples) // _CALIBRATED_ON + 1)
    samples = Samples(samples.line, samples.positions[some], samples.classes[some])
    network.calibration[:] = torch.tensor([1.0, 0.0, 1.0])
    answers = zip(*map(predictor(network), samples.batches()), strict=True)
    odds, logits = (np.concatenate(each, dtype=float) for each in answers)
    signs, each = np.where(is_drift(samples), -1, 1), np.arange(len(samples))

    def loss(scales: Floats) -> float:
        warning = np.logaddexp(0, signs * (scales[0] * odds + scales[1]))
        return float(np.mean(warning - log_softmax(scales[2] * logits, axis=-1)[each, samples.classes]))

    bounds = [(0.25, 4), (-4, 4), (0.25, 4)]
    network.calibration[:] = torch.from_numpy(minimize(loss, [1.0, 0.0, 1.0], bounds=bounds).x)
