"""The words of an episode: its summaries, which join the texts of its findings, and its next step."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from zoneinfo import ZoneInfo

from daews.episodes.disclosure import WITHHELD
from daews.episodes.episode import Diagnosis, Episode, Finding
from daews.episodes.figures import number as number
from daews.episodes.figures import percent as percent
from daews.windows.cohorts import ALL

MOST_FINDINGS = 6
_MOST_IN_SUMMARY = 3  # cohorts, and findings

NEXT_STEPS: dict[Diagnosis, str] = {
    "ingestion": "Check the senders, gateways and queues of these cohorts. Do not retrain on this period.",
    "schema": "Check for changes to the producer's schema, units or encoding. Do not retrain on this period.",
    "data_quality": "Check the sensor or the job that fills these columns. Do not retrain on this period.",
    "covariate": "No fault that daews checks for explains this. Find out what changed in these cohorts, "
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
# A fault is only the likeliest cause of these, so their advice begins with the other one.
_NEXT_STEPS_OF_CHECKS = {
    "volume": "If a holiday or an event explains the lack of rows, pause this period. If not, check the "
    "senders, gateways and queues of these cohorts. Do not retrain on this period.",
    "surge": "If a campaign or an event explains the extra rows, pause this period. If not, check the "
    "senders of these cohorts for retries and replays.",
    "unseen": "Check whether the producer has renamed or recoded these categories. If that was intended, "
    "approve a reference that has the new ones.",
}
WEAK_STEP = "No action is needed yet. The signal is small or its detectors do not agree."
SEGMENT_STEP = "These rows changed unlike the others. Check the source or the code path that is their own."
UNNOTIFIED_STEP = "No action is needed: the labels or another warning speak for this change."
NO_PUBLIC_SUMMARY = "The warning's page says what changed."


def next_step(diagnosis: Diagnosis, signal: str) -> str:
    """`signal` is that of the episode's first finding."""
    return _NEXT_STEPS_OF_CHECKS.get(signal, NEXT_STEPS[diagnosis])


def distinct(names: Iterable[str | None]) -> list[str]:
    """Returns each name once, in the given order."""
    return [name for name in dict.fromkeys(names) if name is not None]


def public_summary(episode: Episode) -> str:
    return episode.public_summary or NO_PUBLIC_SUMMARY


def summarised(episode: Episode, before: str = "", after: str = "") -> Episode:
    """Returns the episode with both summaries, made from its findings. `before` and `after` are public."""
    findings = _leading_findings(episode.evidence)
    after = _as_of(findings[0]) + after
    summary = before + _summary(episode.cohorts, findings, lambda cohort: cohort) + after
    public = None
    if episode.public_cohorts:
        findings = [each.model_copy(update={"text": each.public_text or "changed"}) for each in findings]
        public = before + _summary(episode.cohorts, findings, partial(_public_name, episode)) + after
    return episode.model_copy(update={"summary": summary, "public_summary": public})


def with_text(finding: Finding, text: str, public_text: str | None = None, **fields: object) -> Finding:
    """Returns the finding with new words. Give `public_text` if `text` may hold a rare or personal value."""
    return finding.model_copy(update={"text": text, "public_text": public_text or text, **fields})


def without_values(finding: Finding) -> Finding:
    """Returns the finding of a sensitive column, with nothing of its values."""
    size = "crossed a boundary" if finding.effect is None else f"changed by {abs(finding.effect):.2f} sd"
    text = f"{size} (its values are sensitive)"
    return with_text(finding, text, expected=None, observed=None, histogram=None, measurements=[])


def _leading_findings(findings: Sequence[Finding]) -> list[Finding]:
    """Returns the first finding of each of the leading features."""
    first_of_feature: dict[str, Finding] = {}
    for finding in findings:
        first_of_feature.setdefault(finding.feature or finding.signal, finding)
    return list(first_of_feature.values())[:_MOST_IN_SUMMARY]


def _summary(cohorts: Sequence[str], findings: Sequence[Finding], name: Callable[[str], str]) -> str:
    """Each finding follows the cohort that its figures are of. The other cohorts come last."""

    def in_words(cohort: str) -> str:
        return "all traffic" if cohort == ALL else name(cohort)

    clauses: list[str] = []
    named = None
    for finding in findings:
        place = "" if finding.cohort == named else f"{'in' if clauses else 'In'} {in_words(finding.cohort)}, "
        clauses.append(place + (f"{finding.feature}: {finding.text}" if finding.feature else finding.text))
        named = finding.cohort
    text = f"{'; '.join(clauses)}."
    others = [cohort for cohort in cohorts if all(cohort != finding.cohort for finding in findings)]
    if others and findings[0].cohort != ALL:
        more = f" and {len(others) - _MOST_IN_SUMMARY} more" if len(others) > _MOST_IN_SUMMARY else ""
        text += f" Also in {', '.join(distinct(map(in_words, others[:_MOST_IN_SUMMARY])))}{more}."
    return text


def _public_name(episode: Episode, cohort: str) -> str:
    if cohort in episode.public_cohorts:
        return cohort
    column = cohort.partition("=")[0]
    withheld = (
        name for name in episode.public_cohorts if name.startswith(column) and name.endswith(WITHHELD)
    )
    return next(withheld, "another cohort") if cohort in episode.cohorts else "another cohort"


def _as_of(finding: Finding) -> str:
    """A summary is read long after it was made, so it says when "the last 3 hours" ended."""
    period = finding.measurements[0].period if finding.measurements else None
    if not (period and period.timezone):
        return ""
    end = period.end.astimezone(ZoneInfo(period.timezone))
    return f" As of {end:%Y-%m-%d %H:%M}{f':{end:%S}' if end.second else ''} {end:%Z}."
