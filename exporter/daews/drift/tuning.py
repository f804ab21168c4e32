"""The tuned constants of the drift stage. A detector's own constants stand in its file in detectors/.

Unless a section says otherwise, its values were set by hand during development, on the four shuffled real
streams of docs/validation.md (flights by day and by hour, Beijing air, road traffic) and on the synthetic
streams of benchmarks/budget.py. No record of the single trials exists. The pretrained encoders read the
scores that these values give, so measure the encoders again after a change.
"""

from daews.config.durations import WEEK

# The anchor

# A cohort or signal with fewer reference windows has no anchor of its own.
MIN_REFERENCE_WINDOWS = 8
# Bounds, in standard deviations, the part of a mean's shift that the outer bins hide.
MAX_HIDDEN_SHIFT = 100
# Added to each bin's count, so that an empty bin gives a finite distance. This is the Jeffreys prior.
PSEUDOCOUNT = 0.5

# Releases and warm-up (set by judgement)

# A release may differ from the anchor by this many standard errors because of the devices that it serves.
DEVICE_STANDARD_ERRORS = 2.5
# After warm-up, a drifting signal's gap from the old anchor stays drift if its chi-square distance is larger.
MIN_LASTING_GAP = 0.04
# Added to each bin's share in the divisor of that distance.
LASTING_GAP_SHARE_FLOOR = 0.01

# The local reference

# The local reference is updated once in this many windows,
LOCAL_PERIOD = 16
# and then moves this share of the way to their mean.
LOCAL_GAIN = 0.25

# Peers

# A cohort is compared with its peers only in windows in which this many have rows.
MIN_PEERS = 2
# Merged thin windows are compared with peers if more than this share of their rows had some.
MIN_SHARE_WITH_PEERS = 0.5
# In a split with this many cohorts, their residuals are winsorised
MIN_COHORTS_TO_WINSORISE = 5
# at this many median absolute deviations from their median.
PEER_WINSOR_MADS = 3
# There, a cohort's closest peer is found from means of this many windows.
CLOSEST_PEER_WINDOWS = 4
# Their gaps from the other peers must be at least this correlated, and more so than by chance.
MIN_CLOSEST_CORRELATION = 0.3
# Bounds that peer's weight, so that of two cohorts that move alike, the one that changed has the larger gap.
MAX_CLOSEST_WEIGHT = 0.8
# Bounds the regression slope of a cohort's residuals on those of its peers.
MAX_PEER_SLOPE = 1.5
# A cohort has left the anchor if its trend is above this, and above the next share of the largest trend.
MIN_DEPARTED_TREND = 1
DEPARTED_SHARE_OF_LARGEST = 0.5
# Once this share of the cohorts has left the anchor,
NEARLY_ALL_COHORTS = 0.8
# a cohort whose slope is below this is reported against the anchor, and not against its peers.
MIN_FOLLOWING_SLOPE = 0.25

# Contrasts

# A categorical signal has a contrast for each of this many categories, if they have the next share of rows.
MAX_CATEGORY_CONTRASTS = 12
MIN_CATEGORY_SHARE = 0.005
# A numeric signal with fewer bins has only the rank contrast.
MIN_BINS_FOR_SHAPE = 4
# A slope this small is added to the bins' ranks, so that empty bins are ordered too.
RANK_TILT = 0.01
# The quantiles between which a column's central range lies. It is at least the next share of the deviation.
CENTRAL_RANGE_QUANTILES = (0.2, 0.8)
MIN_CENTRAL_RANGE = 0.1
# The shift and gain contrasts are matched to a change of this many central ranges.
MATCHED_CHANGE = 0.1
# The ridge penalty of their least-squares weights, and the share that is spread over the bins within it.
RIDGE_PENALTY = 0.5
RIDGE_UNIFORM_SHARE = 0.2
# Added to each bin's share when the weights are normalised, so that a constant column still has a scale.
WEIGHT_SHARE_FLOOR = 1e-4
# In the covariance, a window's residual is shrunk to at most this multiple of the mean residual's norm.
MAX_RESIDUAL_NORM = 1.3

# Multivariate signals

# A window needs this many rows for its mean of random features.
MIN_MULTIVARIATE_ROWS = 20
# This, divided by a typical window's rows, is added to the variance of each such mean.
FEATURE_MEAN_VARIANCE_FLOOR = 0.002
# The nominal shares of the two bins in which a discrepancy is kept.
DISCREPANCY_SHARES = (0.2, 0.8)

# Scales

# The long-run variance of a contrast is estimated from moving sums of this many windows.
LONG_RUN_WINDOWS = 4
# A contrast is first winsorised at this many standard deviations.
CONTRAST_WINSOR_DEVIATIONS = 4
# A contrast's variance is at least this, divided by a typical window's rows.
CONTRAST_VARIANCE_FLOOR = 0.01
# A distance's deviation is at least this share of its mean, and of the sampling error 1 / sqrt(rows).
DISTANCE_DEVIATION_FLOOR = 0.1
# A contrast that drifts within its own reference has its scale widened by this factor, up to so many times.
WIDENING_FACTOR = 1.5
MAX_WIDENINGS = 16
# A distance's scale is widened until it is not above this twice within the next number of windows.
MAX_REFERENCE_DISTANCE = 10.0
REPEAT_WINDOWS = 5

# The pace

# The paced CUSUM takes this many steps in a budget period. The plain one was tuned on as many windows.
STEPS_PER_BUDGET = 200
# One scored window counts for at least and at most this many steps.
MIN_PACE, MAX_PACE = 1 / 8, 4
# Steps are shortened until the reference holds this many, or the error of its mean would use up the budget.
MIN_REFERENCE_STEPS = 120

# Tails

# The empirical distribution of a statistic is kept at this many quantiles.
TAIL_KNOTS = 24
# The exponential tail is fitted to enough of the largest values to have this many, within the next shares.
MIN_TAIL_VALUES = 12
MIN_TAIL_SHARE = 0.01
MAX_TAIL_SHARE = 0.5
# A standardised distance this far above both neighbouring windows is a spike, and is clipped.
SPIKE_HEIGHT = 4

# Fusion

# The distances share this part of the weight. They are there for large changes, which need little.
DISTANCES_WEIGHT = 0.1
# Each distance's weight stays within this factor of an equal share.
MAX_WEIGHT_RATIO = 2
# A detector votes for drift while its recent mean score is above this. Chance gives 0.5.
VOTE_SCORE = 0.55
# Level 2 needs this many votes.
MIN_VOTES = 2

# The block bootstrap

# The number and length, in windows, of the stable series that are simulated.
BOOTSTRAP_PATHS = 48
BOOTSTRAP_WINDOWS = 240
# For short windows, they are up to this many times as long and as few.
MAX_PATH_STRETCH = 4
# False alerts are counted on them at this many thresholds.
THRESHOLD_GRID_SIZE = 28
# Scores are clipped to this first, since one event in a column of rare ones scores in the hundreds.
BOOTSTRAP_SCORE_CLIP = 4
# Blocks are merged while this quantile of the series' lag-1 autocorrelations of block means
AUTOCORRELATION_QUANTILE = 0.9
# is above this tolerance plus so many standard errors,
AUTOCORRELATION_TOLERANCE = 0.1
AUTOCORRELATION_STANDARD_ERRORS = 1.5
# and this many blocks would be left.
MIN_BLOCKS = 5
# Bounds the autocorrelation that remains, for which the simulated variance is inflated.
MAX_AUTOCORRELATION = 0.6
# Scales the log-normal uncertainty of a series' spread, where blocks had to be merged.
SPREAD_UNCERTAINTY = 2.0

# The false-alert curve

# The false alerts per budget period, in the whole model, that each threshold gives on stable data.
EMERGING_RATE = 1.0  # raises level 2; this rate is the budget itself
WEAK_RATE = 3.0  # raises level 1
OFF_RATE = 6.0  # the highest threshold under which a level ends
# A level ends at the score of this evidence, which one cell in fifty has, but not below the next score.
ORDINARY_EVIDENCE = 4.0
MIN_OFF_SCORE = 0.01
# The curve is fitted at so many rates, which lie within the next factor of the budget either way.
CURVE_POINTS = 9
CURVE_RATE_FACTOR = 3
# The lowest of those rates gives at least this many simulated alerts.
MIN_SIMULATED_ALERTS = 5
# Added to each count of alerts before its logarithm is taken.
ALERT_PSEUDOCOUNT = 0.1
# Bounds the evidence that makes an alert e times as rare. An exact p-value would need 1.
MIN_EVIDENCE_PER_LOG_RATE = 0.5
MAX_EVIDENCE_PER_LOG_RATE = 2.0
# Level 2 needs at least the evidence log(budget) less this, or a model of one column is often at level 1,
BUDGET_EVIDENCE_MARGIN = 1
# and no evidence at all gives a score whose log odds are at least this far below 0.
MIN_LOG_ODDS_GAP = 2
# A sequential statistic is capped at this multiple of the value with which it alone raises level 2.
CAP_HEADROOM = 1.25

# Provisional calibration (the two PSI limits are the usual rules of thumb of credit scoring)

SMALL_PSI = 0.1  # level 1 needs more
LARGE_PSI = 0.25  # level 2 needs more
# Residuals are averaged over at least this many windows.
MIN_PROVISIONAL_WINDOWS = 4
# The variation between windows is averaged over this many, and this multiple of its mean counts as noise.
JITTER_WINDOWS = 30
JITTER_MULTIPLE = 12

# The test of the mean for brief references (set on the simulated sensors of benchmarks/short_reference.py)

# A window's mean passes its limit by chance as seldom as a normal variable passes this.
MEAN_SHIFT_Z = 4.2
# Added to the number of independent windows, so that a column that only rose in the reference has a limit.
PRIOR_DEGREES_OF_FREEDOM = 3.5
# The prediction interval reaches at most this many standard deviations of the windows' means.
MAX_LIMIT_DEVIATIONS = 20
# A limit is at least this many of them,
HIDDEN_SWING_DEVIATIONS = 8
# unless that is more than this many of the rows'. No cycle keeps a mean so far out.
GROSS_SHIFT = 3.0
# Under a provisional calibration, no limit is lower than this.
MIN_PROVISIONAL_SHIFT = 1.0
# A limit is at least this many standard errors of the mean of a window's rows.
SAMPLING_DEVIATIONS = 4
# A limit allows this many of a window's rows, up to this share of them, to have moved to the next value.
FLICKERING_ROWS = 10
MAX_FLICKERING_SHARE = 0.45
# A column wanders if its windows' means have this many times the variance that independent rows would give,
CORRELATED_ROWS_DISPERSION = 1.5
# and they are worth fewer independent windows than both this share of them and this number.
WANDERING_SHARE = 0.5
WANDERING_WINDOWS = 25
# With fewer rows than this, the first of these conditions is enough.
ROWS_THAT_SHOW_WANDERING = 800
# A column seldom moves if more than this share of the windows hold only its most frequent value.
SELDOM_MOVING_SHARE = 0.5
# A column that wanders over a longer reference follows the season, which the detectors report as movement.
LONGEST_UNDERSAMPLED_REFERENCE = 3 * WEEK
# Jumps count once their sum is this many standard deviations of the windows' means.
MIN_JUMP_DEVIATIONS = 2
# The limit is then this share of their sum, on their side of the anchor,
KEPT_SHARE_OF_JUMP = 1 / 3
# until a mean is below this share of that limit.
RETURNED_SHARE_OF_LIMIT = 0.5
# A column has become much noisier if this share of its changes from row to row are jumps, and this many.
NOISY_JUMP_SHARE = 0.12
MIN_NOISY_JUMPS = 1.5
# The odds of the score are the share of a limit reached, up to the first number, to the power of the second.
MAX_SHARE_OF_LIMIT = 3
LIMIT_STEEPNESS = 8

# The minimum detectable effect of that test (benchmarks/short_reference.py checks these)

# Enough means pass a limit, nine times in ten, once the shift is this many of their deviations beyond it.
POWER_DEVIATIONS = 2.4
# Live means are taken to vary by at least this share of the limit, as a brief reference understates that.
MIN_DEVIATION_OF_LIMIT = 0.125
# A step is a jump nearly always once it is this many usual changes between rows beyond the limit of jumps.
POWER_ROW_CHANGES = 2.0

# The slow trend under a yearly cycle (set on Beijing's air and on the simulated years of the tests)

# The z-scores are clipped to this, so that odd weeks are not enough. Their mean spans these months.
SLOW_TREND_CLIP = 2
SLOW_TREND_MONTHS = 4
# Its limit is this many deviations of the reference's monthly means, and at least the next value.
SLOW_TREND_DEVIATIONS = 2.2
MIN_SLOW_TREND = 0.65
# The mean of the last month must reach this share of the limit.
RECENT_SHARE_OF_SLOW_TREND = 0.6
# A cell is tested if it has rows in this many of the reference's folds.
MIN_SLOW_TREND_FOLDS = 10

# Scores of which less is better (set by judgement)

# A window's distance counts if its largest one-sided KS gap upwards is this share of that downwards.
MIN_RISE_BESIDE_FALL = 0.5
# A cohort's rise against its peers counts if this share of it is a rise against the anchor too.
MIN_OWN_SHARE_OF_RISE = 0.5

# Trends and effects

# The weight of the past in the moving averages of contrasts, mean shifts and detectors' scores.
TREND_MEMORY = 0.8
# The weight of a contrast's trend, beside its sequential statistic, when the leading contrast is chosen.
LEADER_TREND_WEIGHT = 0.2
# The weight of the trend, beside the fused evidence, when the reference to report is chosen.
REFERENCE_TREND_WEIGHT = 0.01
# An effect above this many standard deviations is replaced by the shift of the mean, if that is larger.
SATURATING_EFFECT = 0.5
# Beyond what a fault can explain, a KS distance may be this many deviations above its mean by chance.
ORDINARY_KS_DEVIATIONS = 3

# What is kept to describe an episode (set by judgement)

# The start of a change is looked for in this many windows.
RECENT_WINDOWS = 48
