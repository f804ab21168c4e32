"""The label-free part of the outcome layer: consistency checks, and disagreement with a second model."""

from collections.abc import Mapping
from typing import Self

import polars as pl

from daews.config.schema import Feature, Model
from daews.episodes import wording
from daews.episodes.episode import Episode, Finding
from daews.episodes.sentences import against, rows_in_period
from daews.ingest.batch import value_column
from daews.layers.interface import Layer, derive_model
from daews.layers.outcome.columns import CHECK, OUTCOME, PROXY, proxies_of
from daews.layers.outcome.diagnosis import summarised


class ProxyLayer(Layer):
    """It is not in the registry, because `OutcomeMonitor` runs it and stores its state."""

    name = PROXY

    @classmethod
    def is_configured(cls, parent: Model) -> bool:
        return bool(proxies_of(parent))

    @classmethod
    def of(cls, parent: Model) -> Self:
        features = dict.fromkeys(proxies_of(parent), Feature(type="numeric"))
        recipe = parent.model_dump_json(
            include={"prediction", "consistency", "features"}, exclude_defaults=True
        )
        model = derive_model(parent, PROXY, features, recipe=recipe, of_predictions=_per_release(parent))
        return cls(parent, model)

    def columns(self) -> Mapping[str, pl.Expr]:
        return proxies_of(self.parent)

    def explain(self, episode: Episode) -> Episode:
        findings = [
            _about_check(finding) if (finding.feature or "").startswith(CHECK) else finding
            for finding in episode.evidence
        ]
        step = wording.NEXT_STEPS["proxy"] if episode.level > 1 else episode.next_step
        changes = {"layers": [OUTCOME], "diagnosis": "proxy", "evidence": findings, "next_step": step}
        return summarised(episode.model_copy(update=changes), "Label-free outcome")


def _per_release(parent: Model) -> tuple[str, ...]:
    """The proxies that read the prediction, and so differ between releases."""
    outputs = set(map(value_column, parent.per_release))
    return tuple(name for name, proxy in proxies_of(parent).items() if outputs & set(proxy.meta.root_names()))


def _about_check(finding: Finding) -> Finding:
    """A check's column holds 1 where it fails, so its mean is a share."""
    if not finding.measurements:
        return finding
    update: dict[str, object] = {
        "statistic": "failure_share",
        "subject": finding.feature,
        "bounds": [],
        "deviation": None,
    }
    update |= {"value": finding.observed, "expected": max(finding.expected or 0, 0)}
    failing = finding.measurements[0].model_copy(update=update)
    share, usual = against(failing, is_share=True)
    text = f"fails in {share} of rows, {usual} ({rows_in_period(failing, 'row')})"
    return wording.with_text(finding, text, histogram=None, measurements=[failing])
