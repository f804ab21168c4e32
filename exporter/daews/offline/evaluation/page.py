"""evaluation.html: one file, with no script and no outside asset."""

from daews.offline.evaluation import plots
from daews.offline.evaluation.run import Evaluation
from daews.offline.evaluation.wording import HEADLINES, SECTIONS, TERMS
from daews.report.page import templates


def render_evaluation(evaluation: Evaluation) -> str:
    template = templates("daews.offline.evaluation").get_template("evaluation.html")
    return template.render(
        evaluation=evaluation,
        figures=evaluation.metrics | evaluation.operations,
        sections=SECTIONS,
        terms=TERMS,
        headlines=HEADLINES,
        plots=plots,
    )
