"""Says what a column's implausible values look like: another unit, a sign, a swap or a default."""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from daews.arrays import Floats
from daews.breaks import tuning
from daews.breaks.known_values import Plausibility
from daews.episodes.figures import number


class BreakKind(IntEnum):
    NONE = 0
    UNIT = 1  # the parameter is the factor
    SIGN = 2
    SWAP = 3  # the parameter is the other column
    DEFAULT = 4  # the parameter is the value
    FAR = 5


class Explanation(NamedTuple):
    kind: BreakKind
    parameter: float = 0.0

    def in_words(self, columns: Sequence[str]) -> str:
        """Names no value from a row, so that it may be shown without a token."""
        if self.kind == BreakKind.UNIT:
            size = number(max(self.parameter, 1 / self.parameter))
            factor = f"about x{size}" if self.parameter > 1 else f"divided by about {size}"
            return f"{factor}, like a change of unit"
        if self.kind == BreakKind.SWAP:
            return f"looks swapped with {columns[int(self.parameter)]}"
        return {
            BreakKind.SIGN: "sign inverted",
            BreakKind.DEFAULT: "one value repeats, as if replaced by a default",
            BreakKind.FAR: "far outside every value seen before",
        }[self.kind]


def explain(rows: Floats, history: Floats, column: int, plausibility: Plausibility) -> Explanation | None:
    """None if the rows do not look broken.

    `rows` are [row, column], from the first implausible value on. `history` has earlier rows before them.
    """
    rows = rows[~np.isnan(rows[:, column])]
    values = rows[:, column]
    newest = values[-tuning.REPEATS_OF_A_DEFAULT :]
    # A sensor may rest at its detection limit.
    is_limit = newest[-1] in (np.float32(plausibility.low[column]), np.float32(plausibility.high[column]))
    if (newest == newest[-1]).all() and len(newest) == tuning.REPEATS_OF_A_DEFAULT and not is_limit:
        return Explanation(BreakKind.DEFAULT, float(newest[-1]))
    # Values that are only rare may be a storm's, so more of them are needed.
    is_outside = plausibility.is_outside(values, column).sum() >= tuning.IMPLAUSIBLE_VALUES - 1
    if not is_outside and plausibility.is_implausible(values, column).sum() < tuning.RARE_VALUES:
        return None
    sudden = (
        each for each in _candidates(rows, column) if _began_with_a_jump(each, history, column, plausibility)
    )
    gains = {each: likelihood_gain(each, rows, column, plausibility) for each in sudden}
    if gains and gains[best := max(gains, key=gains.__getitem__)] > tuning.LIKELIHOOD_GAIN:
        if best.kind != BreakKind.UNIT:
            return best
        fitting = {each: gain for each, gain in gains.items() if each.kind == best.kind and gain > -np.inf}
        best = max(
            fitting,
            key=lambda each: fitting[each] + _jump_log_likelihood(each, history[:, column]) / len(rows),
        )
        return _with_best_factor(best, rows, history, column, plausibility)
    is_far = plausibility.is_far(values, column).sum() >= tuning.IMPLAUSIBLE_VALUES
    return Explanation(BreakKind.FAR) if is_far else None


def likelihood_gain(explanation: Explanation, rows: Floats, column: int, plausibility: Plausibility) -> float:
    """How much better the rows fit once the break is undone; minus infinity if they are still implausible."""
    values = rows[:, column].astype(float)
    if explanation.kind == BreakKind.SWAP:
        other = int(explanation.parameter)
        undone = [
            (column, values, rows[:, other].astype(float)),
            (other, rows[:, other].astype(float), values),
        ]
    elif explanation.kind in (BreakKind.UNIT, BreakKind.SIGN):
        factor = -1 if explanation.kind == BreakKind.SIGN else explanation.parameter
        undone = [(column, values, (values / factor).clip(-1e38, 1e38))]
    else:
        return -np.inf
    gains = []
    for position, seen, restored in undone:
        seen, restored = seen[~np.isnan(seen)], restored[~np.isnan(restored)]
        if not (len(seen) and len(restored)):
            return -np.inf
        if plausibility.is_implausible(restored, position).mean() > tuning.UNEXPLAINED_SHARE:
            return -np.inf
        gains.append(
            plausibility.log_likelihood(restored, position) - plausibility.log_likelihood(seen, position)
        )
    # Neither column of a swap may fit worse for it.
    return sum(gains) if min(gains) > -tuning.LIKELIHOOD_GAIN else -np.inf


def _jump_log_likelihood(explanation: Explanation, values: Floats) -> float:
    """How well a factor fits the largest step between two rows, given the noise of the other steps.

    Where values move slowly, that step tells x100 at night from x60 by day, which their levels cannot.
    """
    steps = np.diff(np.log(np.abs(values[np.abs(values) > 0].astype(float))))
    log_factor = np.log(explanation.parameter)
    jump = np.argmax(steps * np.sign(log_factor))
    noise = max(np.delete(steps, jump).std(), tuning.SMALLEST_STEP_NOISE)
    return float(-0.5 * ((steps[jump] - log_factor) / noise) ** 2)


def _with_best_factor(
    explanation: Explanation, rows: Floats, history: Floats, column: int, plausibility: Plausibility
) -> Explanation:
    """The nearest familiar factor may be far from the true one, so the medians' ratio competes with it."""
    later, known = np.abs(rows[:, column]), np.abs(history[~np.isnan(history[:, column]), column])
    earlier = known[: -len(later)]
    if not (len(earlier) and np.median(earlier) and np.median(later)):
        return explanation
    measured = explanation._replace(parameter=float(f"{np.median(later) / np.median(earlier):.2g}"))
    gain, familiar_gain = (
        likelihood_gain(each, rows, column, plausibility) for each in (measured, explanation)
    )
    return measured if gain > familiar_gain + tuning.LIKELIHOOD_GAIN else explanation


def _began_with_a_jump(
    explanation: Explanation, history: Floats, column: int, plausibility: Plausibility
) -> bool:
    """Smog creeps up tenfold, and frost below zero, but a fault comes between two rows."""
    if explanation.kind == BreakKind.UNIT:
        return _changed_scale(history[:, column], explanation.parameter)
    columns = [column, int(explanation.parameter)] if explanation.kind == BreakKind.SWAP else [column]
    return all(
        (np.abs(_jumps(history[:, each])) >= tuning.SMALLEST_JUMP * plausibility.spreads[each]).any()
        or (len(columns) > 1 and _changed_magnitude(history[:, each]))
        for each in columns
    )


def _changed_magnitude(values: Floats) -> bool:
    return bool(
        (np.abs(_jumps(np.log(np.abs(values[np.abs(values) > 0])))) >= np.log(tuning.SMALLEST_RATIO)).any()
    )


def _changed_scale(values: Floats, factor: float) -> bool:
    """Whether the values jumped by about this factor, and their variation did too, unlike with an offset."""
    values = values[np.abs(values) > 0].astype(float)
    powers = _jumps(np.log(np.abs(values))) / np.log(factor)
    for first_new in np.flatnonzero(powers >= tuning.JUMP_POWER) + tuning.JUMP_ROWS:
        if first_new < tuning.ROWS_BEFORE_A_JUMP:
            continue
        # Each part's largest step is left out, because it may be the jump itself.
        before, after = (np.sort(np.abs(np.diff(part)))[:-1].mean() for part in np.split(values, [first_new]))
        if before and after and np.log(after / before) / np.log(factor) >= tuning.VARIATION_POWER:
            return True
    return False


def _jumps(values: Floats) -> Floats:
    """Between each two rows, by how much they differ and the few rows around them do too, if less."""
    values = values[~np.isnan(values)].astype(float)
    span = tuning.JUMP_ROWS
    if len(values) < 2 * span:
        return np.zeros(0)
    levels = np.median(sliding_window_view(values, span), axis=1)
    lasting, at_once = levels[span:] - levels[:-span], np.diff(values)[span - 1 : len(values) - span]
    return np.where(lasting * at_once > 0, np.sign(lasting) * np.minimum(abs(lasting), abs(at_once)), 0)


def _candidates(rows: Floats, column: int) -> Iterator[Explanation]:
    yield Explanation(BreakKind.SIGN)
    for factor in tuning.UNIT_FACTORS:
        yield Explanation(BreakKind.UNIT, factor)
        yield Explanation(BreakKind.UNIT, 1 / factor)
    yield from (Explanation(BreakKind.SWAP, other) for other in range(rows.shape[1]) if other != column)
