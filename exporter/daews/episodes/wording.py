"""The words of an episode: its summaries, its next step, and the way in which numbers are written."""

from collections.abc import Iterable, Sequence

from daews.episodes.episode import Diagnosis, Episode, Finding
from daews.windows.cohorts import ALL

MOST_FINDINGS = 6
_MOST_IN_SUMMARY = 3  # cohorts, and findings

NEXT_STEPS: dict[Diagnosis, str] = {
    "ingestion": "Check the senders, gateways and queues of these cohorts. Do not retrain on this period.",
    "schema": "Check for changes to the producer's schema, units or encoding. Do not retrain on this period.",
    "data_quality": "Check the sensor or the job that fills these columns. Do not retrain on this period.",
    "covariate": "No pipeline fault explains this. Find out what changed in these cohorts, "
    "and check the model's accuracy there.",
    "prediction": "The model's outputs moved. Check for a release or a change in unwatched inputs, "
    "then check its accuracy.",
    "representation": "Check for a new encoder or preprocessing, and for new kinds of input.",
    "cohort_mix": "The mix of cohorts changed. Confirm that a rollout or rerouting explains it.",
    "grounding": "The answers changed in how they rest on their sources. Read recent answers of these "
    "cohorts, and check for a new model, prompt or retrieval index.",
    "label": "The labels show a new prevalence, while the model ranks as before. Check that it is real and "
    "not a change in labelling, then recalibrate or move the threshold.",
    "concept": "The model no longer fits these cohorts. Check the source of the labels; "
    "if it is sound, plan to retrain.",
    "proxy": "A label-free sign of error moved. Get labels for recent rows of these cohorts, "
    "and check for a release of either model.",
    "boundary": "A configured boundary is crossed. Decide now whether to abstain, isolate or roll back.",
}
WEAK_STEP = "No action is needed yet. The signal is small or its detectors do not agree."
SEGMENT_STEP = "Only these rows changed. Check the source or the code path that is particular to them."
UNNOTIFIED_STEP = "No action is needed: the labels or another warning speak for this change."
NO_PUBLIC_SUMMARY = "The warning's page says what changed."


def percent(share: float) -> str:
    return f"{share:.1%}" if share < 0.1 else f"{share:.0%}"


def number(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:.3g}"


def distinct(names: Iterable[str | None]) -> list[str]:
    """Returns each name once, in the given order."""
    return [name for name in dict.fromkeys(names) if name is not None]


def public_summary(episode: Episode) -> str:
    return episode.public_summary or NO_PUBLIC_SUMMARY


def summarised(episode: Episode, before: str = "", after: str = "") -> Episode:
    """Returns the episode with both summaries, made from its findings. `before` and `after` are public."""
    summary = before + _summary(episode.cohorts, episode.evidence) + after
    public = None
    if episode.public_cohorts:
        public_findings = [
            finding.model_copy(update={"text": finding.public_text or "changed"})
            for finding in episode.evidence
        ]
        public = before + _summary(episode.public_cohorts, public_findings) + after
    return episode.model_copy(update={"summary": summary, "public_summary": public})


def with_text(finding: Finding, text: str, public_text: str | None = None, **fields: object) -> Finding:
    """Returns the finding with new words. Give `public_text` if `text` may hold a rare or personal value."""
    return finding.model_copy(update={"text": text, "public_text": public_text or text, **fields})


def _summary(cohorts: Sequence[str], findings: Sequence[Finding]) -> str:
    """Names the cohorts, and then gives the first finding of each of the leading features."""
    first_of_feature: dict[str, Finding] = {}
    for finding in findings:
        first_of_feature.setdefault(finding.feature or finding.signal, finding)
    texts = [
        f"{finding.feature}: {finding.text}" if finding.feature else finding.text
        for finding in list(first_of_feature.values())[:_MOST_IN_SUMMARY]
    ]
    return f"In {_cohorts_in_words(cohorts)}, {'; '.join(texts)}."


def _cohorts_in_words(cohorts: Sequence[str]) -> str:
    if cohorts[0] == ALL:
        return "all traffic"
    listed = ", ".join(cohorts[:_MOST_IN_SUMMARY])
    others = len(cohorts) - _MOST_IN_SUMMARY
    return f"{listed} and {others} more" if others > 0 else listed
