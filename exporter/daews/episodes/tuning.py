"""The tuned constants of attribution and wording. None of them changes a score or a level."""

# Which cells an episode of drift names. These were set by hand during development, on the changes that were
# injected into the four shuffled real streams of docs/validation.md. No record of the single trials exists.

# The false discovery rate at which Benjamini-Hochberg selects further cohorts.
NAMING_FALSE_DISCOVERY_RATE = 0.02
# Cells are ranked by their evidence, which counts up to this much above the threshold of level 2,
RANKING_EVIDENCE_HEADROOM = 2
# plus this multiple of log(1 + |trend|).
RANKING_TREND_WEIGHT = 3
# `all` is named first if this share of a split's scored cohorts has drifted,
WIDESPREAD_SHARE = 0.6
# or if the cohort at this quantile of the moves has moved by the next share of the leading cohort's move,
LAGGING_QUANTILE = 0.2
LAGGING_MOVE_SHARE = 0.4
# or if the strength of `all` exceeds that of the leading cohort by this.
WHOLE_MODEL_MARGIN = 1

# Which cells an incident names. These were set likewise, on the faults that were injected into those streams.

# A fault may take this long, but at most the next number of windows, to reach every cohort.
FAULT_SPREAD_HOURS = 12
MAX_FAULT_SPREAD_WINDOWS = 6
# A window that is not a span of time counts as this long.
UNTIMED_WINDOW_HOURS = 6
# A fault is everywhere if the cohort at LAGGING_QUANTILE has this share of the leading cohort's excess.
LAGGING_EXCESS_SHARE = 0.5
# Cohorts without rows are named if they explain this share of the rows that `all` lacks.
SILENT_SHORTFALL_SHARE = 0.5
# Each of them must lack this share of the rows that the largest lacks.
SILENT_COHORT_SHARE = 0.25

# All that follows was set by judgement.

# A release with this share of the rows stands for all traffic.
SOLE_RELEASE_SHARE = 0.95
# A change of dependence names the columns of so many pairs, if they have the next share of the largest gap.
DEPENDENT_PAIRS = 3
DEPENDENT_PAIR_SHARE = 0.5

# The onset of a change: a ramp lasts at least this many windows.
MIN_RAMP_WINDOWS = 5
# A step or a ramp must explain this much more of the squared scores, which is a likelihood ratio of about 7.
ONSET_MARGIN = 4.0
# A change that seems to begin within so many of the oldest recent windows may have begun before them.
ONSET_EDGE_WINDOWS = 4
# A change has taken a new level if the means before and after differ by so many standard errors,
LEVEL_CHANGE_ERRORS = 3.5
# and that level is ordinary if it is within so many of the reference.
ORDINARY_ERRORS = 2.5
# How a change stands is unknown once so many windows in a row could not be scored.
WINDOWS_UNTIL_UNKNOWN = 3

# A change of more than so many standard deviations is measured on the next number of windows at most.
LARGE_EFFECT = 1.5
WINDOWS_OF_A_LARGE_EFFECT = 3
# A contrast shows a new kind of change if its newest score is so large, and so many times the strongest's.
OVERTAKING_SCORE = 8
OVERTAKING_MULTIPLE = 2
# An earlier rise is no part of a change if the scores then fell to this share of it.
RETURNED_SHARE = 0.25

# The sums behind the figures reach back so many windows, of which the next number are kept one by one.
SUMMED_WINDOWS = 128
SINGLE_WINDOWS = 4
# A model with more sums than this in a window keeps the next number.
MANY_SUMS = 20_000
SINGLE_WINDOWS_OF_MANY_SUMS = 2

# Which statistic shows a numeric change. Sizes are in standard deviations.
# It is the mean if that has moved by this much, and by the next multiple of the change of spread.
FAR_MEAN_SHIFT = 1
FAR_MEAN_MULTIPLE = 2
# A change is one of spread if that exceeds this multiple of the ranks' move.
SPREAD_RANK_MULTIPLE = 1.5
# It is a range if its share has moved by this multiple of any one-sided share's move; the next, for spread.
RANGE_GAP_MULTIPLE = 1.6
RANGE_GAP_MULTIPLE_OF_SPREAD = 1.25
# Otherwise it is the mean if that has moved with the ranks by this share of their move, and by the next size.
MIN_MEAN_TO_RANK_SHIFT = 0.3
SMALLEST_MEAN_SHIFT = 0.15
# The least standard deviation by which a change of ranks is divided.
RANK_DEVIATION_FLOOR = 0.05
# So many rows are added to each category before its noise is judged, so that a few rows decide nothing.
CATEGORY_PSEUDOCOUNT = 5
# A category's loss counts for this share of a gain, since the category that gained says more.
CATEGORY_LOSS_WEIGHT = 0.8

# A category may be named in public only if it has this share of the reference's rows.
MIN_PUBLIC_CATEGORY_SHARE = 0.01
# Likewise a bound, only if the bins on both sides of it have this share or none.
MIN_PUBLIC_BIN_SHARE = 0.005

# A sentence leads with the move against the peers if the cohort's own is below this share of that or its
# peers have made this share of it, but not if the move against them is below the next share of its own.
OWN_MOVE_SHARE = 0.5
SMALLEST_RELATIVE_MOVE = 0.15
# Figures are written no finer than this share, and than so many standard deviations.
FINEST_SHARE = 0.001
FINEST_DEVIATIONS = 0.001
# A bound is written whole if it has at most so many digits, and otherwise to so many standard deviations.
DIGITS_OF_A_ROUND_BOUND = 6
BOUND_DEVIATIONS = 0.01
# A change is called confined to a segment if the other rows have moved by at most this share of it.
CONFINED_SHARE = 0.33

# An incident's usual share is left out below this. Its shares are written no coarser than the next.
SMALLEST_USUAL_SHARE = 0.0005
COARSEST_SHARE = 0.01
# Its newest window gets a figure of its own if that is so many times the whole period's.
WORSENED_MULTIPLE = 1.5
# Another cohort does not have a cohort's gaps if its excess is at most this share of that one's.
UNAFFECTED_SHARE = 0.05
