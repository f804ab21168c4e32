"""The list of all evidence layers. `layers.interface` says how to add one."""

import polars as pl

from daews.config.schema import Model
from daews.episodes.episode import Episode
from daews.ingest.input_table import InputTable
from daews.layers.grounding.layer import GroundingLayer
from daews.layers.interface import Layer
from daews.layers.outcome.layer import OutcomeLayer
from daews.monitor.outputs.timeline import History

LAYERS: tuple[type[Layer], ...] = (GroundingLayer, OutcomeLayer)


def layers_of(model: Model) -> list[Layer]:
    """The layers that a model's config asks for."""
    return [layer.of(model) for layer in LAYERS if layer.is_configured(model)]


def layer_named(name: str) -> type[Layer] | None:
    return next((layer for layer in LAYERS if layer.name == name), None)


def layer_of_episode(episode: Episode) -> type[Layer] | None:
    """The layer that raised an episode, or None if the model's own columns did."""
    return next((layer for layer in LAYERS if layer.name in episode.layers), None)


def replay_layers(history: History, parsed: InputTable, batch: pl.DataFrame) -> History:
    """Adds every layer to the replay of a model's own columns."""
    for layer in layers_of(history.model):
        history = layer.replay(history, parsed, batch)
    return history
