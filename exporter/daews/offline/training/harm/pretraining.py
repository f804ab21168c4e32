"""Trains the forecast of harm from nothing, by the recipe of the shipped one."""

import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from daews.arrays import Floats
from daews.config.durations import DAY
from daews.encoders.harm.inputs import INPUTS
from daews.encoders.harm.weights import HarmWeights
from daews.offline.training.fitting import descend, seed_torch
from daews.offline.training.harm import tuning
from daews.offline.training.harm.deployment import deploy
from daews.offline.training.harm.network import HarmNetwork
from daews.offline.training.harm.recording import HarmRecording, record
from daews.offline.training.harm.streams import GENERATED, generated_stream, public_streams
from daews.offline.training.onnx_file import onnx_content


def recordings(folder: Path, seed: int, deployments: int) -> Iterator[HarmRecording]:
    """Yields deployments on the public streams and on generated ones. A model has its stream's name."""

    def generators(name: str, count: int) -> Iterator[np.random.Generator]:
        return (np.random.default_rng([seed, zlib.crc32(name.encode()), number]) for number in range(count))

    for stream in public_streams(folder):
        for rng in generators(stream.name, deployments):
            yield record(deploy(stream, rng))
    for rng in generators(GENERATED, tuning.GENERATED_FACTOR * deployments):
        yield record(deploy(generated_stream(rng), rng))


class _Examples:
    """The windows and cohorts of one deployment whose coming week is known, with each delay of labels."""

    def __init__(self, recording: HarmRecording) -> None:
        delays = [None if days is None else days * DAY for days in tuning.LABEL_DELAY_DAYS]
        self._sequences = [recording.sequences(delay) for delay in delays]
        self._harmed = recording.harmed.astype(np.float32)
        self._cells = np.argwhere(~np.isnan(self._harmed))

    def draw(self, rng: np.random.Generator) -> tuple[Floats, Floats]:
        windows, cohorts = rng.choice(self._cells, tuning.SAMPLES_OF_A_DEPLOYMENT).T
        sequences = self._sequences[rng.integers(len(self._sequences))]
        return sequences.horizons(windows, cohorts), self._harmed[windows, cohorts]


def train(
    recorded: Sequence[HarmRecording], seed: int, steps: int = tuning.STEPS, without: tuple[str, ...] = ()
) -> HarmNetwork:
    """Every deployment counts the same, however many windows and cohorts it has."""
    examples, rng = list(map(_Examples, recorded)), np.random.default_rng(seed)
    seed_torch(seed)
    network = HarmNetwork(without)

    def loss(_: int) -> torch.Tensor:
        chosen = rng.integers(len(examples), size=tuning.DEPLOYMENTS_OF_A_BATCH)
        drawn = zip(*(examples[number].draw(rng) for number in chosen), strict=True)
        horizons, harmed = (torch.from_numpy(np.concatenate(each)) for each in drawn)
        return functional.binary_cross_entropy_with_logits(network(horizons), harmed)

    descend(network, loss, steps, tuning.RATE)
    return network


def export(network: HarmNetwork) -> HarmWeights:
    return HarmWeights(onnx_content(network, len(INPUTS), ["odds"], {}))


def pretrained_file(folder: Path, seed: int, deployments: int) -> bytes:
    return export(train(list(recordings(folder, seed, deployments)), seed)).content
