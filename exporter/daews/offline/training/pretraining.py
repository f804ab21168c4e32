"""Trains encoders from nothing on generated streams, by the recipe of the shipped ones."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from daews.encoders.inputs import INPUTS
from daews.encoders.weights import ModelCard, Weights
from daews.errors import InputError
from daews.offline.training import curriculum, tuning
from daews.offline.training.examples import LayerExamples, Samples, StreamExamples, layers_of_streams
from daews.offline.training.fitting import calibrate, new_network, predictor, train_network
from daews.offline.training.network import Network, NetworkDesign
from daews.offline.training.onnx_file import export
from daews.offline.training.thresholds import fit_false_warning_curve, run_network


@dataclass(frozen=True)
class Recipe:
    seed: int
    streams: int
    steps: int


@dataclass(frozen=True)
class TrainingSet:
    """A recipe's generated examples, split into those for training and those for calibration."""

    recipe: Recipe
    training: Samples
    validation: list[LayerExamples]

    @classmethod
    def of(cls, recipe: Recipe, cache: Path | None) -> Self:
        seeds = range(recipe.seed * recipe.streams, (recipe.seed + 1) * recipe.streams)
        streams = list(map(StreamExamples.of, curriculum.recordings(curriculum.FAMILIES, seeds, cache)))
        training = (stream for number, stream in enumerate(streams) if number % tuning.CALIBRATION_STRIDE)
        return cls(
            recipe,
            Samples.of(layers_of_streams(training)),
            layers_of_streams(streams[:: tuning.CALIBRATION_STRIDE]),
        )

    def train(self, design: NetworkDesign) -> Network:
        network = new_network(design, self.recipe.seed)
        train_network(network, [self.training], self.recipe.steps, tuning.PRETRAINING_RATE, self.recipe.seed)
        calibrate(network, Samples.of(self.validation))
        return network

    def complete(self) -> Weights:
        """Trains the shipped design, fits its curve of false warnings, and exports it."""
        network = self.train(NetworkDesign())
        chance = fit_false_warning_curve(
            self.validation, [run_network(predictor(network), each) for each in self.validation]
        )
        if chance is None:
            raise InputError("too little training to tell how often the encoders warn by chance; add streams")
        origin = "pretrained with seed {seed} on {streams} generated streams, in {steps} steps"
        return export(
            network, ModelCard(inputs=INPUTS, chance=chance, origin=origin.format(**vars(self.recipe)))
        )


def pretrained_file(recipe: Recipe, cache: Path | None) -> bytes:
    return TrainingSet.of(recipe, cache).complete().content
