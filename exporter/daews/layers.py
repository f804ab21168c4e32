"""The streams that a model's config asks for. `engine.streams` says how to add one."""

import polars as pl

from daews.config.schema import Model
from daews.engine.history import History
from daews.engine.streams import Stream
from daews.grounding.stream import GroundingStream
from daews.ingest.parsed import Parsed
from daews.outcome.replay import with_outcome
from daews.outcome.stream import OutcomeStream


def streams_of(model: Model) -> list[Stream]:
    streams: list[Stream] = []
    if model.grounding:
        streams.append(GroundingStream.of(model, model.grounding))
    if model.label or model.has_proxies:
        streams.append(OutcomeStream.of(model))
    return streams


def replay_layers(history: History, parsed: Parsed, batch: pl.DataFrame) -> History:
    """Adds the other layers to the replay of a model's own columns."""
    for stream in streams_of(history.model):
        if isinstance(stream, OutcomeStream):
            history = with_outcome(history, stream, batch)
        elif layer := stream.replay(parsed, batch):
            history = history.with_layer(stream.layer, layer)
    return history
