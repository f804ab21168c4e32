"""The constants that decide how a reference is proposed, checked, moved and recalibrated."""

# Proposals from live traffic. Set by judgement.
MIN_WINDOWS_TO_ACCEPT = 10  # Whole windows of a new regime that an `accept` review needs.
MIN_WINDOWS_TO_LEARN = 24  # Windows that a reference from live traffic needs, however long they are.
MIN_ROWS_TO_LEARN = 20  # In multiples of `min_rows`. Fewer rows give a reference that can score nothing.
MIN_DAYS_FOR_CYCLE = 2.9  # Rows must span this long for a daily cycle to be told from random variation.
MIN_WINDOWS_TO_CALIBRATE = 16  # With fewer, the proposal carries a note that its calibration is provisional.
MAX_COHORTS_CHECKED = 20  # For each accepted feature, only this many cohorts are checked for stability.

# The checks of a proposal. Set by judgement.
STABLE_EFFECT = 0.1  # The halves of the windows may differ by this many standard deviations of rows,
STABLE_STANDARD_ERRORS = 3.5  # or by this many standard errors, whichever is more.
MIN_WINDOWS_FOR_TREND = 4  # Fewer windows always count as stable.
STABILITY_CLIP = (0.01, 0.99)  # Numeric values are clipped at these quantiles before they are averaged.
STABILITY_ASPECTS = 3  # The most common categories, or the first dimensions of an embedding, to check.
MAX_USABLE_SHARE_LOST = 0.1  # The share of a column's values that may be unusable beyond today's share.
MIN_USABLE_VALUES = 8  # In multiples of `min_rows`. At least one column must have this many.

# Moving a reference to a new regime. Set by judgement; tests/references/test_accept.py holds the synthetic
# changes that they must handle.
MIN_VALUES_TO_MOVE = 50  # A cohort with fewer old or live values is not moved by itself.
MIN_PEER_FOLLOWING = 0.3  # A cohort that follows its peers less than this is moved without regard to them.
MAX_PEERS = 20  # The peers whose movement is averaged.
CHANCE_DISTANCE = 1.5  # The Kolmogorov-Smirnov distance that chance seldom exceeds, times sqrt(1/n + 1/m).
CHANCE_WINDOW_DISTANCE = 2  # Likewise, in multiples of a reference window's usual distance.
MOMENT_CLIP = (0.02, 0.98)  # Values are clipped at these quantiles before their mean and spread are taken.
TAIL_SHARE = 0.01  # Beyond this rank, live rows say too little, and values move as the last rank does.
TAIL_STRETCH_QUANTILES = (0.1, 0.9)  # The tails are stretched as much as the range between these is.
POINT_MASS_DIVISOR = 10  # A value that more than one live row in this many holds is a point mass.
MIN_EXPECTED_COUNT = 3  # A category that the live rows should show fewer times than this has not gone.

# The test of the budget against reviews. Set by judgement; benchmarks/ageing.py measures the result.
PERIODS_PER_MISTAKE = 200  # A kept budget is called exceeded at most once in this many periods, on average.
EXCESS_RATES = (3.0, 10.0)  # The test is most sensitive to these multiples of the budget.

# Recalibration. Set by judgement; benchmarks/ageing.py measures the result.
WIDENING_FACTORS = (1.25, 1.5, 1.75, 2.0, 2.5, 3.0, 4.0)  # These are tried in order.
UNTRIED_WIDENING = 1.5  # The factor when the sampled windows do not raise the dismissed alerts again.
MAX_WIDENING_MARGIN = 1.5  # The most by which a factor that is just enough may be multiplied.
OUTLIER_ALERT_DIVISOR = 4  # One dismissed alert in this many may return under a factor that is enough.
TARGET_PERIODS_PER_ALERT = 2  # The margin aims at half of the budget.
MIN_REPEATED_SHARE = 0.75  # Only the leading features are widened if recurring ones lead this share.

# A version explains a warning if it moves the warning's column by this share of the change. Set by judgement.
EXPLAINED_SHARE = 0.5
DISTANCE_PER_SD = 0.4  # the Kolmogorov-Smirnov distance of a small shift in a normal distribution
# Two samples of the same traffic can differ by the first distance, and the second explains any change.
EXPLAINING_DISTANCES = 0.05, 0.25
