"""The list of all evidence layers. `layers.interface` says how to add one."""

from collections.abc import Callable
from dataclasses import replace

from daews.config.schema import Model
from daews.config.sources import Source
from daews.episodes.episode import Episode
from daews.ingest.reference_file import Reference
from daews.ingest.traffic_file import Traffic
from daews.layers.grounding.layer import GroundingLayer
from daews.layers.interface import Layer
from daews.layers.outcome.layer import OutcomeLayer
from daews.monitor.fitting.approved_reference import ApprovedReference
from daews.monitor.outputs.timeline import History
from daews.monitor.replay import replay_windows
from daews.windows.schedules.recorded import AnyWindows, ReplayWindows

LAYERS: tuple[type[Layer], ...] = (GroundingLayer, OutcomeLayer)


def layers_of(model: Model) -> list[Layer]:
    """The layers that a model's config asks for."""
    return [layer.of(model) for layer in LAYERS if layer.is_configured(model)]


def layer_named(name: str) -> type[Layer] | None:
    return next((layer for layer in LAYERS if layer.name == name), None)


def layer_of_episode(episode: Episode) -> type[Layer] | None:
    """The layer that raised an episode, or None if the model's own columns did."""
    return next((layer for layer in LAYERS if layer.name in episode.layers), None)


def replay_with_layers(
    model: Model,
    reference: Reference | None,
    traffic: Traffic,
    on_progress: Callable[[int, int], None] = lambda *_: None,
) -> History:
    """Replays a model's own columns and every layer. The traffic and the reference are read only once."""
    return replay_recorded(
        model, reference, ReplayWindows.of_stream(traffic, model), traffic.source, on_progress
    )


def replay_recorded(
    model: Model,
    reference: Reference | None,
    recorded: AnyWindows,
    source: Source,
    on_progress: Callable[[int, int], None],
) -> History:
    layers = layers_of(model)
    if reference:
        layers = [replace(layer, approved=ApprovedReference("", lambda: reference)) for layer in layers]
    reports = [report for layer in layers for report in layer.loss_reports(recorded)]
    history = replay_windows(model, reference, recorded, on_progress, reports)
    for layer in layers:
        history = layer.replay(history, source, recorded)
    return history
