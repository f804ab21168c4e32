"""How much a model's prediction depends on each feature, from a surrogate that is fitted on the reference."""

import numpy as np
import polars as pl

from daews.arrays import Floats, ratio
from daews.config.schema import Model
from daews.ingest.batch import value_column
from daews.notifications.tuning import IMPORTANCE_PASSES, IMPORTANCE_ROWS
from daews.windows.summaries.basis import Basis

_PRIOR_ROWS = 10  # shrinks the effect of a bin with few rows


def feature_importance(model: Model, basis: Basis, reference: pl.DataFrame) -> dict[str, float]:
    """Each feature's share of the prediction's variance, in an additive model of the binned features.

    The shares leave out what the surrogate cannot explain, such as interactions and unwatched inputs.
    """
    if not (model.prediction and model.features):
        return {}
    rows = reference.drop_nulls(
        list(map(value_column, (model.prediction.column, *model.prediction.class_columns)))
    )
    if rows.height < 10 * _PRIOR_ROWS:
        return {}
    rows = rows.gather_every(-(-rows.height // IMPORTANCE_ROWS))
    bins = basis.place(rows, basis.values(rows, basis.embed(rows)))
    residuals = _targets(model, basis, rows, bins)
    variance = float(residuals.var(axis=0).sum())
    features = basis.positions(model.features).tolist()
    effects = np.zeros((len(features), basis.width + 1, residuals.shape[1]))
    # Half steps keep the first of two correlated features from taking what they share.
    for step in np.linspace(0.3, 1, IMPORTANCE_PASSES):
        for effect, column in zip(effects, features, strict=True):
            counts = np.bincount(bins[column], minlength=basis.width + 1)
            sums = np.array([np.bincount(bins[column], target, basis.width + 1) for target in residuals.T]).T
            change = step * sums / (counts[:, None] + _PRIOR_ROWS)
            effect += change
            residuals -= change[bins[column]]
    parts = np.array(
        [effect[bins[at]].var(axis=0).sum() for effect, at in zip(effects, features, strict=True)]
    )
    explained = max(variance - float(residuals.var(axis=0).sum()), 0)
    shares = ratio(parts, parts.sum()) * ratio(explained, variance)
    return {name: round(share, 3) for name, share in zip(model.features, shares.tolist(), strict=True)}


def _targets(model: Model, basis: Basis, rows: pl.DataFrame, bins: np.ndarray) -> Floats:
    """The centred prediction as [row, output]. A class has one output for each of its values."""
    assert model.prediction
    if model.classes:
        targets = rows.select(map(value_column, model.prediction.class_columns)).to_numpy()
    elif model.task == "multiclass":
        targets = np.eye(basis.width + 1)[bins[basis.names.index(model.prediction.column)]]
    else:
        targets = rows[value_column(model.prediction.column)].to_numpy().clip(-1e30, 1e30)[:, None]
    centred: Floats = targets - targets.mean(axis=0)
    return centred
