"""Shows the gauges of a layer's monitor under the name of its model."""

from collections.abc import Iterable, Iterator, Mapping

from daews.encoders.forecast import GAUGES, with_classes_joined
from daews.episodes.episode import Episode
from daews.metrics import catalog
from daews.metrics.samples import Sample, wording_samples

# A layer exports these, every metric with the label `layer`, and the texts of its episodes.
_SHARED_METRICS = {
    catalog.BOUNDARY_CROSSED,
    catalog.EPISODE_SINCE,
    catalog.EPISODE_SETTLED,
    catalog.EPISODE_CONFIDENCE,
    catalog.FEATURE_UNSCORED,
    catalog.FEATURE_SCORE,
    catalog.FEATURE_MEAN,
    catalog.FEATURE_PSI,
    catalog.FEATURE_EFFECT,
    catalog.SERIES_DROPPED,
    *GAUGES,
}
# These describe the model's own windows, so a layer exports each under another name.
_LAYER_METRICS = {
    catalog.WINDOWS_CLOSED: catalog.LAYER_WINDOWS,
    catalog.WINDOW_END: catalog.LAYER_WINDOW_END,
    catalog.CALIBRATION: catalog.LAYER_CALIBRATION,
    catalog.WINDOW_ROWS: catalog.LAYER_ROWS,
    catalog.UNSCORED: catalog.LAYER_UNSCORED,
}


def layer_samples(
    samples: Iterable[Sample], model: str, layer: str, episodes: Mapping[str, Episode]
) -> Iterator[Sample]:
    """Relabels a monitor's samples. `episodes` are the open ones as the layer has explained them, by id."""
    for metric, values, value in samples:
        labels = dict(zip(metric.labels, values, strict=True), model=model)
        if labels.get("layer") == "quality" or labels.get("episode", "") not in ("", *episodes):
            continue
        if metric == catalog.EPISODE_INFO:
            episode = episodes[labels["episode"]]
            yield from wording_samples(model, episode, episode.cohorts[0])
            continue
        if metric not in _SHARED_METRICS and metric not in _LAYER_METRICS and "layer" not in labels:
            continue
        if labels.get("layer") != "boundary":
            labels["layer"] = layer
        if "feature" in labels:
            labels["feature"] = f"{layer}:{labels['feature']}"
        exported = _LAYER_METRICS.get(metric, metric)
        yield Sample(exported, tuple(labels[name] for name in exported.labels), value)


def merged(samples: Iterable[Sample]) -> list[Sample]:
    """Keeps the highest value of each series that a model and its layers share, such as a boundary's."""
    highest: dict[tuple[str, tuple[str, ...]], Sample] = {}
    for sample in with_classes_joined(samples):
        key = sample.metric.name, sample.labels
        if key not in highest or sample.value > highest[key].value:
            highest[key] = sample
    return list(highest.values())
