"""The recipe of the shipped encoders, which every ablation follows too."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from daews.encoders.inputs import INPUTS
from daews.encoders.weights import ModelCard, Weights
from daews.errors import InputError
from daews.offline.training import curriculum
from daews.offline.training.exporting import export
from daews.offline.training.fitting import calibrate, descend, new_network, predictor
from daews.offline.training.judging import ask, fit_chance
from daews.offline.training.lessons import LayerExamples, Samples, StreamExamples, lessons_of
from daews.offline.training.network import Network, NetworkDesign

_RATE = 0.006
_CHECKED = 5  # one stream in so many is kept for calibration


@dataclass(frozen=True)
class Recipe:
    seed: int
    streams: int
    steps: int


@dataclass(frozen=True)
class TrainingSet:
    recipe: Recipe
    taught: Samples
    kept: list[LayerExamples]

    @classmethod
    def of(cls, recipe: Recipe, cache: Path | None) -> Self:
        seeds = range(recipe.seed * recipe.streams, (recipe.seed + 1) * recipe.streams)
        streams = list(map(StreamExamples.of, curriculum.recordings(curriculum.FAMILIES, seeds, cache)))
        taught = (each for at, each in enumerate(streams) if at % _CHECKED)
        return cls(recipe, Samples.of(lessons_of(taught)), lessons_of(streams[::_CHECKED]))

    def train(self, design: NetworkDesign) -> Network:
        network = new_network(design, self.recipe.seed)
        descend(network, [self.taught], self.recipe.steps, _RATE, self.recipe.seed)
        calibrate(network, Samples.of(self.kept))
        return network

    def complete(self) -> Weights:
        network = self.train(NetworkDesign())
        chance = fit_chance(self.kept, [ask(predictor(network), each) for each in self.kept])
        if chance is None:
            raise InputError("too little training to tell how often the encoders warn by chance; add streams")
        origin = "pretrained with seed {seed} on {streams} generated streams, in {steps} steps"
        return export(
            network, ModelCard(inputs=INPUTS, chance=chance, origin=origin.format(**vars(self.recipe)))
        )
