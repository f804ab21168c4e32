"""Renders evaluation.html, which is one file that loads nothing from outside."""

from daews.offline.evaluation import plots
from daews.offline.evaluation.metric_descriptions import DESCRIPTIONS, HEADLINES, SECTIONS
from daews.offline.evaluation.run import Evaluation
from daews.report.page import templates


def render_evaluation(evaluation: Evaluation) -> str:
    template = templates("daews.offline.evaluation").get_template("evaluation.html")
    return template.render(
        evaluation=evaluation,
        figures=evaluation.metrics | evaluation.operations,
        sections=SECTIONS,
        terms=DESCRIPTIONS,
        headlines=HEADLINES,
        plots=plots,
    )
