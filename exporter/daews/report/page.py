"""Renders report.html, which is one file with no script and no outside asset."""

from collections.abc import Sequence

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from daews.config.nearest import listing
from daews.ingest.input_table import describe_rejected
from daews.report.distributions import outline, pairs
from daews.report.episode_facts import facts, firing_state, why_fired_again
from daews.report.performance import performance_chart
from daews.report.replay_result import LEVEL_NAMES, ReplayResult, plural, title
from daews.report.timeline import timeline_chart

_DRAWINGS = 600  # shared among a model's episodes, though each gets at least one
_DIAGNOSES = {
    "ingestion": "The pipeline broke: rows are missing, late or repeated.",
    "schema": "The pipeline broke: a column is gone, or has changed its type, unit, sign or place.",
    "data_quality": "Values are missing or implausible.",
    "representation": "The embeddings have moved, spread or collapsed.",
    "covariate": "The world changed: the inputs have shifted.",
    "prediction": "The model's output has shifted.",
    "cohort_mix": "The mix of cohorts has shifted.",
    "grounding": "The answers changed in how they rest on their sources.",
    "label": "The labels show that an outcome has become more or less common.",
    "concept": "The labels show that the same inputs now have other outcomes.",
    "proxy": "Without labels: the model disagrees with its twin, or a consistency check fails.",
    "boundary": "A configured boundary was crossed.",
}


def templates(*packages: str) -> Environment:
    """Returns a Jinja environment that looks in these packages first, and then in the report's templates."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package) for package in (*packages, "daews.report")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    helpers = (
        describe_rejected,
        facts,
        firing_state,
        listing,
        outline,
        pairs,
        performance_chart,
        plural,
        timeline_chart,
        title,
        why_fired_again,
        _drawings_each,
    )
    environment.globals |= {helper.__name__.lstrip("_"): helper for helper in helpers}
    environment.globals |= {"diagnoses": _DIAGNOSES, "level_names": LEVEL_NAMES}
    return environment


def render_report(results: Sequence[ReplayResult], source: str, notes: Sequence[str] = ()) -> str:
    return templates().get_template("report.html").render(results=results, source=source, notes=notes)


def _drawings_each(result: ReplayResult) -> int:
    return min(max(_DRAWINGS // max(len(result.history.episodes), 1), 1), 3)
