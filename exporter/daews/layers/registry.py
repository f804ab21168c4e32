"""The streams that a model's config asks for. `engine.streams` says how to add one."""

import polars as pl

from daews.config.schema import Model
from daews.ingest.parsed import Parsed
from daews.layers.grounding.layer import GroundingLayer
from daews.layers.interface import Layer
from daews.layers.outcome.layer import OutcomeLayer
from daews.layers.outcome.replay import with_outcome
from daews.monitor.outputs.timeline import History


def layers_of(model: Model) -> list[Layer]:
    streams: list[Layer] = []
    if model.grounding:
        streams.append(GroundingLayer.of(model, model.grounding))
    if model.label or model.has_proxies:
        streams.append(OutcomeLayer.of(model))
    return streams


def replay_layers(history: History, parsed: Parsed, batch: pl.DataFrame) -> History:
    """Adds the other layers to the replay of a model's own columns."""
    for stream in layers_of(history.model):
        if isinstance(stream, OutcomeLayer):
            history = with_outcome(history, stream, batch)
        elif layer := stream.replay(parsed, batch):
            history = history.with_layer(stream.layer, layer)
    return history
