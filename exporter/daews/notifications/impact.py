"""States an episode's impact on the model, with its basis."""

from collections.abc import Mapping

from daews.config.schema import Model
from daews.episodes.episode import Episode, Impact, instant
from daews.notifications.loss import LossReport
from daews.notifications.tuning import LOSS_VALID_FOR, LOSS_VALID_WINDOWS
from daews.windows.cohorts import ALL


def assess(
    model: Model, episode: Episode, importance: Mapping[str, float], report: LossReport | None, now: int
) -> Impact:
    """Only measured loss can show that a change is harmless. Importance can rank it, and no more."""
    shares = {name: importance[name] for name in episode.features if name in importance}
    unmeasured = Impact(verdict="unknown", basis="estimated" if shares else None, importance=shares)
    if not report or instant(report.end) <= episode.since:
        return unmeasured
    if now - report.end > max(LOSS_VALID_FOR, LOSS_VALID_WINDOWS * model.window.micros):
        return unmeasured
    losses = {name: report.cohorts[name] for name in (*episode.cohorts, ALL) if name in report.cohorts}
    harmed = next((name for name, loss in losses.items() if loss.harmed), None)
    # The whole model's loss can hide a small cohort's.
    cohort = harmed or episode.cohorts[0]
    if cohort not in losses:
        return unmeasured
    loss = losses[cohort]
    tolerated = loss.recent <= (1 + model.loss_tolerance) * loss.reference
    return Impact(
        verdict="harmful" if harmed else "harmless" if tolerated else "unknown",
        basis="measured",
        measure=report.measure,
        cohort=cohort,
        loss=float(f"{loss.recent:.4g}"),
        reference_loss=float(f"{loss.reference:.4g}"),
        importance=shares,
    )
