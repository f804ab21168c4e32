"""The tuned constants for releases.

These values were set by judgement, and no record of single trials exists. docs/validation.md measures them
together.
"""

# Learning a release's reference

# A release learns for a day, but for no fewer and no more windows than these.
MIN_LEARNING_WINDOWS = 24
MAX_LEARNING_WINDOWS = 288
# A cohort's reference needs this many rows.
MIN_REFERENCE_ROWS = 200
# It also needs this share of what a whole learning period gives at the release's present share of traffic.
MIN_LEARNED_SHARE = 0.75
# With fewer windows, a reference is too rough to show how much the next window differs.
SETTLING_WINDOWS = 4
# The share of its last value that the moving average of those differences keeps.
TREND_MEMORY = 0.6
# This many standard errors of a learned reference are allowed for when a window is scored against it.
REFERENCE_STANDARD_ERRORS = 1.0
# A release learns again when its share of traffic grows by this factor, and by this many standard errors.
PROMOTION_FACTOR = 1.5
PROMOTION_STANDARD_ERRORS = 3
# Drift of the inputs may be raised this many windows after it began, so what those windows gave is suspect.
DETECTION_DELAY_WINDOWS = 6
# A release whose predictions repeat in more than this share of steps is stuck, and not merely coarse.
STUCK_SHARE = 0.9
# A release is taken to be routed by a split if the chi-square of its rows there exceeds chance by this
# many standard deviations, and then by this much for each row.
ROUTING_STANDARD_DEVIATIONS = 4
ROUTING_CHI_SQUARE_PER_ROW = 0.01

# A release's bins

# Each bin of the reference is cut into this many.
PARTS_PER_BIN = 3
# Classes that the reference lacks are hashed into this many bins.
NEW_CLASS_BINS = 32

# Comparing a candidate with the incumbent

# Predictions are alike if their distance is surely below the first, and differ if surely above the second.
ALIKE_BELOW = 0.1
DIFFERS_ABOVE = 0.05
# Predictions are compared at this many quantiles, or in this many classes.
CUTS = 15
# The cuts are taken from at most and at least so many recent values.
MAX_RECENT_VALUES = 400
MIN_RECENT_VALUES = 50
# The share of its last value that a release's recent traffic keeps. The largest release is the incumbent.
TRAFFIC_MEMORY = 0.7
# A trial with fewer comparable rows is the first to make room, and is not reported once it has ended.
MIN_REPORTED_ROWS = 10
# An interval needs this many comparable rows, and about this many windows.
MIN_COMPARED_ROWS = 100
MIN_COMPARED_WINDOWS = 3
# About the squared standard score at which a first verdict falls. Student's t is matched at this point.
VERDICT_SQUARED_SCORE = 7.0
# The weight of the normal mixture. It makes the interval near its narrowest from about 1,000 rows on.
MIXTURE_ROWS = 150.0
