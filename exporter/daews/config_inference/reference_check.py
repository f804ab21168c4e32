"""Reports how well a reference suits its model, for `daews check`."""

from collections.abc import Iterator

from daews.config.schema import Model
from daews.config_inference.column_profile import ColumnProfile
from daews.config_inference.tuning import ENOUGH_WINDOWS
from daews.config_inference.window_size import WindowFit, measure_fit
from daews.ingest.batch import TIME, cohort_column
from daews.ingest.reference_file import Reference
from daews.layers.outcome.layer import OutcomeLayer
from daews.levels.boundaries import unknown_cohorts
from daews.monitor.fitting.from_reference import learn_baseline
from daews.monitor.sensitivity import describe_sensitivity
from daews.windows.cohorts import CohortIndex


def describe_reference(model: Model, reference: Reference | None) -> tuple[str, list[str]]:
    """Returns a line of facts about the reference, and notes for the user."""
    if reference is None:
        return "no reference: data quality is checked, drift is not", []
    batch = reference.batch.sort(TIME)
    cohorts = [ColumnProfile.from_column(batch[cohort_column(name)], None) for name in model.cohorts]
    values = sum(batch[cohort_column(name)].n_unique() for name in model.cohorts)
    facts = f"reference: {batch.height:,} rows, {values:,} cohorts"
    notes = list(reference.notes)
    notes += OutcomeLayer.of(model).fitted.notes
    cohort_index = CohortIndex()
    cohort_index.admit_largest(batch, model)
    notes += unknown_cohorts(model, cohort_index)
    if values > model.max_cohorts:
        notes.append(
            f"{values:,} cohorts are more than max_cohorts ({model.max_cohorts}); raise it or split less."
        )
    if reference.timed or model.window.rows:
        fit = measure_fit(model.window, batch[TIME].to_numpy(), batch.height, cohorts, model.expect_every)
        facts += f", {fit.windows:,} windows"
        notes += _fit_warnings(fit, model.min_rows)
    if sensitivity := describe_sensitivity(model, learn_baseline(model, reference).baseline):
        notes.append(sensitivity)
    return facts, notes


def _fit_warnings(fit: WindowFit, min_rows: int) -> Iterator[str]:
    if fit.windows < ENOUGH_WINDOWS:
        yield (
            f"Windows of {fit.size} in the reference: only {fit.windows}. Calibration needs about "
            f"{ENOUGH_WINDOWS}, and is better with hundreds: use a longer reference."
        )
    if fit.quartile_rows < min_rows:
        yield (
            f"Many windows hold under {min_rows} rows of a cohort, and are scored only once merged: "
            "use a longer window or fewer cohorts."
        )
