"""One contract for every detector, and the distances against SciPy."""

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import jensenshannon

from daews.drift.calibration.pace import Pace
from daews.drift.calibration.scale import Scale
from daews.drift.comparison import Comparison
from daews.drift.contrasts import design_contrasts, fit_weights
from daews.drift.detectors.registry import detector_set
from daews.drift.signals import DriftSignal, SignalKind, Signals
from daews.levels.false_discoveries import benjamini_hochberg
from daews.windows.summaries.bins import CategoryBins, numeric_bins

DISTANCES = {each.name: each.measure for each in detector_set().distances}
BINS = 32
PACE = Pace(steps=np.float32(0.5), gains=np.float32(1.4))
REFERENCE = np.random.default_rng(0).normal(size=20_000)
SIGNALS = Signals(
    (
        DriftSignal("number", SignalKind.COLUMN, numeric_bins(REFERENCE, BINS)),
        DriftSignal("category", SignalKind.COLUMN, CategoryBins(("a", "b"), np.array([0.5, 0.3, 0.2]))),
    ),
    BINS,
)
USUAL = np.array(
    [np.pad(each.bins.shares, (0, BINS - len(each.bins.shares))) for each in SIGNALS.each], np.float32
)


def fresh(name, cohorts):
    if name in DISTANCES:
        return DISTANCES[name]
    (detector,) = detector_set((name,)).sequential
    design, templates = design_contrasts(SIGNALS, np.array([USUAL] * cohorts))
    weights = fit_weights(templates, np.zeros((cohorts, 2, BINS, BINS), np.float32))
    scale = Scale(np.float32(0), np.float32(0.2), np.float32(1))
    memory = np.zeros((detector.memory_size, cohorts, len(design.names)), np.float32)

    def statistic(comparison):
        rows = comparison.rows[..., design.signal_of]
        scores = scale.standardise(design.project(comparison.residual, weights), rows)
        return design.strongest(detector.update(scores, rows > 0, memory, design, PACE, detector.ceiling))

    return statistic


def compare(observed):
    observed = np.asarray(observed, np.float32)
    return Comparison(observed, USUAL * observed.sum(axis=-1, keepdims=True), SIGNALS)


def tilted(amount, windows=6, rows=1000):
    shares = USUAL * np.exp(amount * np.array([np.linspace(-1, 1, BINS), np.arange(BINS) == 0]))
    return np.tile(rows * shares / shares.sum(axis=-1, keepdims=True), (windows, 1, 1, 1))


@pytest.mark.parametrize("name", detector_set().names)
class TestContract:
    def test_no_difference_gives_zero(self, name):
        assert fresh(name, 1)(compare(tilted(0))) == pytest.approx(np.zeros((6, 1, 2)), abs=1e-5)

    @pytest.mark.parametrize("sign", [1, -1])
    def test_a_larger_difference_gives_more(self, name, sign):
        small, large = (fresh(name, 1)(compare(tilted(sign * amount)))[-1] for amount in (0.25, 0.5))
        assert (large > small).all()
        assert (small > 0).all()

    def test_empty_windows_and_disjoint_histograms_give_finite_values(self, name):
        observed = np.zeros((3, 1, 2, BINS))
        observed[1, ..., 2] = 1e9
        found = fresh(name, 1)(compare(observed))
        assert np.isfinite(found).all()
        assert (found >= 0).all()

    def test_cells_and_earlier_windows_are_not_affected_by_others(self, name):
        observed = np.random.default_rng(1).poisson(np.concatenate([tilted(0.5), tilted(-1)], axis=1))
        together = fresh(name, 2)(compare(observed))
        assert fresh(name, 1)(compare(observed[:4, 1:])) == pytest.approx(together[:4, 1:], rel=1e-4)

    def test_windows_may_come_one_at_a_time_and_are_left_unchanged(self, name):
        observed = np.random.default_rng(2).poisson(tilted(0.5)).astype(np.float32)
        kept, detector = observed.copy(), fresh(name, 1)
        singly = np.concatenate([detector(compare(window[None])) for window in observed])
        assert singly == pytest.approx(fresh(name, 1)(compare(observed)), rel=1e-4)
        assert (observed == kept).all()


SAMPLES = {
    "same": lambda rng: rng.normal(size=5000),
    "shifted": lambda rng: rng.normal(0.4, 1, 5000),
    "narrower": lambda rng: rng.normal(0, 0.7, 5000),
    "skewed": lambda rng: rng.gamma(4, 0.5, 5000) - 2,
}


@pytest.mark.parametrize("sample", SAMPLES)
def test_the_distances_match_scipy_within_the_stated_binning_error(sample):
    live, bins = SAMPLES[sample](np.random.default_rng(3)), SIGNALS.each[0].bins
    counts = np.bincount(bins.place(live), minlength=BINS)
    comparison = compare([[[counts, np.zeros(BINS)]]])
    found = {name: float(detector(comparison)[0, 0, 0]) for name, detector in DISTANCES.items()}

    assert 0 <= stats.ks_2samp(REFERENCE, live).statistic - found["ks"] + 1e-6 <= 1 / BINS
    assert found["wasserstein"] == pytest.approx(stats.wasserstein_distance(REFERENCE, live), abs=0.05)
    binned = stats.wasserstein_distance(bins.centres, bins.centres, bins.shares, counts) / bins.deviation
    assert found["wasserstein"] == pytest.approx(binned, rel=1e-3)
    observed, expected = counts + 0.5, bins.shares * len(live) + 0.5
    assert found["psi"] == pytest.approx(
        stats.entropy(observed, expected) + stats.entropy(expected, observed), rel=1e-3
    )
    assert found["jensen_shannon"] == pytest.approx(jensenshannon(observed, expected) ** 2, rel=1e-3)
    assert found["chi_square"] == pytest.approx(
        stats.chisquare(observed, expected).statistic / observed.sum(), rel=1e-3
    )


@pytest.mark.parametrize("seed", range(5))
def test_benjamini_hochberg_matches_scipy(seed):
    rng = np.random.default_rng(seed)
    p_values, tested = (
        rng.random((50, 30)) ** rng.choice([1, 8], (50, 30), p=[0.9, 0.1]),
        rng.random((50, 30)) < 0.9,
    )
    selected = benjamini_hochberg(p_values, tested, 0.05)
    assert (selected[tested] == (stats.false_discovery_control(p_values[tested]) <= 0.05)).all()
    assert selected.any()
    assert not selected[~tested].any()
