"""Renders report.html, which is one file that loads nothing from outside."""

from collections.abc import Sequence
from functools import cache

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined, Template, pass_environment
from markupsafe import Markup

from daews.config.nearest import listing
from daews.ingest.input_table import describe_rejected
from daews.plots.assets import content_policy, plot_script, plot_style
from daews.plots.distributions import distribution_plot
from daews.report.episode_facts import facts, firing_state, why_fired_again
from daews.report.model_plots import ModelPlots
from daews.report.replay_result import LEVEL_NAMES, ReplayResult, plural, title

_DIAGNOSES = {
    "ingestion": "Rows are too few or too many, late or repeated: a fault, unless an event explains it.",
    "schema": "A column is gone, or its values look like those of another type, unit, encoding or column.",
    "data_quality": "Values are missing or implausible.",
    "representation": "The embeddings have moved, spread or collapsed.",
    "covariate": "The inputs have shifted, and no fault that daews checks for explains it.",
    "prediction": "The model's output has shifted.",
    "cohort_mix": "The mix of cohorts has shifted.",
    "grounding": "The answers changed in how they rest on their sources.",
    "label": "The labels show that an outcome has become more or less common.",
    "concept": "The errors have changed, and not just because an outcome has become more or less common.",
    "proxy": "Without labels: the model disagrees with its twin, or a consistency check fails.",
    "boundary": "A configured boundary was crossed.",
}


@pass_environment
def style_sheet(environment: Environment, *names: str) -> Markup:
    """Joins these templates and the plots' styles."""
    return Markup("\n".join([*(environment.get_template(name).render() for name in names), plot_style()]))


def templates(*packages: str) -> Environment:
    """Returns a Jinja environment that looks in these packages first, and then in the report's templates."""
    environment = Environment(
        loader=ChoiceLoader(
            [PackageLoader(package) for package in (*packages, "daews.report", "daews.plots")]
        ),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    helpers = (
        content_policy,
        describe_rejected,
        distribution_plot,
        facts,
        firing_state,
        listing,
        plot_script,
        plural,
        style_sheet,
        title,
        why_fired_again,
    )
    environment.globals |= {helper.__name__: helper for helper in helpers}
    environment.globals |= {"diagnoses": _DIAGNOSES, "level_names": LEVEL_NAMES}
    return environment


def render_report(results: Sequence[ReplayResult], source: str, notes: Sequence[str] = ()) -> str:
    sections = [(result, ModelPlots(result, f"m{number}")) for number, result in enumerate(results, 1)]
    return _report_template().render(sections=sections, source=source, notes=notes)


@cache
def _report_template() -> Template:
    return templates().get_template("report.html")
