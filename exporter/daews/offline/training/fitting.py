"""Trains a network by gradient descent, and calibrates it. The same seed gives the same weights."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import log_softmax
from torch.nn import functional

from daews.arrays import Floats
from daews.encoders.classes import DRIFTS
from daews.offline.training import tuning
from daews.offline.training.examples import Samples
from daews.offline.training.network import Network, NetworkDesign
from daews.offline.training.thresholds import Predict, is_drift


def seed_torch(seed: int) -> None:
    torch.set_num_threads(1)  # sums over several threads depend on their number
    torch.manual_seed(seed)


def new_network(design: NetworkDesign, seed: int) -> Network:
    seed_torch(seed)
    return Network(design)


def descend(network: torch.nn.Module, loss: Callable[[int], torch.Tensor], steps: int, rate: float) -> None:
    """Runs gradient descent. `loss` takes the step's number, and draws its own batch."""
    optimiser = torch.optim.AdamW(network.parameters(), rate, weight_decay=tuning.WEIGHT_DECAY, fused=True)
    network.train()
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = rate * min(
            tuning.WARM_UP_SPEED * (step + 1) / steps, 1 - step / steps
        )
        optimiser.zero_grad()
        loss(step).backward()
        optimiser.step()
    network.eval()


def train_network(network: Network, sources: Sequence[Samples], steps: int, rate: float, seed: int) -> None:
    """Draws each batch from the sources in turn."""
    rng = np.random.default_rng(seed)

    def loss(step: int) -> torch.Tensor:
        samples = sources[step % len(sources)]
        chosen = rng.integers(len(samples), size=tuning.BATCH_SIZE)
        odds, logits = network(torch.from_numpy(samples.horizons(chosen)))
        classes = torch.from_numpy(samples.classes[chosen])
        of_drift = functional.binary_cross_entropy_with_logits(odds, (classes >= DRIFTS.start).float())
        return of_drift + functional.cross_entropy(logits, classes)

    descend(network, loss, steps, rate)


def predictor(network: Network) -> Predict:
    def predict(horizons: Floats) -> tuple[Floats, Floats]:
        with torch.no_grad():
            odds, logits = network(torch.from_numpy(horizons))
        return odds.numpy(), logits.numpy()

    return predict


def calibrate(network: Network, samples: Samples) -> None:
    """Fits Platt scaling for the warning and a temperature for the classes, on held-out samples."""
    some = slice(None, None, len(samples) // tuning.CALIBRATION_SAMPLES + 1)
    samples = Samples(samples.sequence, samples.positions[some], samples.classes[some])
    network.calibration[:] = torch.tensor([1.0, 0.0, 1.0])
    answers = zip(*map(predictor(network), samples.batches()), strict=True)
    odds, logits = (np.concatenate(each, dtype=float) for each in answers)
    signs = np.where(is_drift(samples), -1, 1)
    indices = np.arange(len(samples))

    def loss(scales: Floats) -> float:
        warning = np.logaddexp(0, signs * (scales[0] * odds + scales[1]))
        return float(np.mean(warning - log_softmax(scales[2] * logits, axis=-1)[indices, samples.classes]))

    fitted = minimize(loss, [1.0, 0.0, 1.0], bounds=tuning.CALIBRATION_BOUNDS)
    network.calibration[:] = torch.from_numpy(fitted.x)
