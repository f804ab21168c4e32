"""The tuned constants of the quality checks. Each check's own floor stands in the table in checks.py.

All of them were set by judgement, and adjusted by hand during development on the real streams of
docs/validation.md and on synthetic streams with injected faults. No record of the single trials exists.
"""

from daews.config.durations import DAY, HOUR, WEEK

# When a breach becomes an incident

# An incident begins when this many of the last INCIDENT_WINDOWS windows breach a check.
INCIDENT_BREACHES = 2
INCIDENT_WINDOWS = 3
# An incident ends when the check's score stays under this. A breach has a score above 0.5.
RECOVERED_SCORE = 0.4
# From this length on, one window raises an incident alone, because nobody should wait for a second.
SELF_SUFFICIENT_WINDOW = 4 * HOUR
# Its flaw must then have this size, which is the time for which a total failure would spoil as many values.
SMALLEST_SINGLE_BREACH = 2.75 * HOUR
# From this length on, a flaw of any size does. Such a window shows no time of day.
LONG_WINDOW = 12 * HOUR

# The limits of the checks. A "rise" is a window's share of failures less the usual share.

# A breach must be this many standard errors of sampling above the usual share.
BREACH_STANDARD_ERRORS = 4.5
# The margin is at least this quantile of the reference's rises, times the factor.
COMMON_RISE_QUANTILE = 0.97
COMMON_RISE_FACTOR = 1.25
# The margin also covers this quantile, times its factor, but only up to the gross rise.
RARE_RISE_QUANTILE = 0.995
RARE_RISE_FACTOR = 1.5
# A cohort's rare rise is at least this quantile of all the cohorts' rare rises.
PEER_RISE_QUANTILE = 0.75
# A rise this large is a fault even if the reference had it now and then. A long window must show more.
GROSS_RISE = 0.3
GROSS_RISE_IN_LONG_WINDOW = 0.45
# A column is coarse or smooth if more than this share of its reference values repeat the one before.
REPEATING_SHARE = 0.005
# Such a column has a flat line only if this share of the values that usually change repeat too.
NEARLY_FLAT = 0.75
# Without a reference, a flat line needs this share of repeated values.
FLAT_MARGIN_WITHOUT_REFERENCE = 0.9
# A cohort is stuck if it has at least this many values in a window, and all of them are equal.
MIN_CONSTANT_VALUES = 5
# Missing values recur at a time of day only if at most this many of the day's hours have them.
MAX_RECURRING_HOURS = 12

# Evidence that is added up over windows

# A CUSUM raises a breach at this log likelihood ratio. It takes the failures to be normal.
CUSUM_EVIDENCE = 10.0
# Lost rows need less, because counts have a short lower tail.
SHORTFALL_EVIDENCE = 8.0
# Only the failures beyond the check's margin are added up, and at least beyond this share.
MIN_CUSUM_ALLOWANCE = 0.15
# Only the lost rows beyond this share of the expected ones are added up.
SHORTFALL_ALLOWANCE = 0.4
# From this share of the CUSUM's threshold on, the volume is not learned from.
SUSPECT_SHORTFALL = 0.3
# Empty windows are merged with the next while at most this many rows, times the dispersion, were due.
MAX_MERGED_ROWS = 10

# Routine flaws. A flaw's size is the time for which a total failure would spoil as many values.

# The budget is the size that the model's past flaws reached once in this time.
INCIDENT_BUDGET_PERIOD = 45 * DAY
# However short the past is, at least this many of its flaws must have reached that size.
MIN_EVENTS = 3
# A routine flaw is at most the factor times as large as so many flaws of its own kind have been.
MIN_EVENTS_OF_A_KIND = 2
LIKE_SIZED_FACTOR = 2.5
# A pattern that a column's flaws have not shown is allowed this share of the column's tolerance.
NEW_PATTERN_SHARE = 0.25
# The tolerance is this multiple of the size that the budget gives, since unusual flaws come on top.
BUDGET_SIZE_FACTOR = 2.5
# Flaws are one event if they begin within the larger one's size of each other, and within this time.
SAME_EVENT_WITHIN = 6 * HOUR
# Missing values are selective if they move the rest by this part of the distance that their share could.
SELECTIVE_DISTANCE = 0.5
# A smaller share of missing values moves the rest less than the season does.
MIN_SELECTIVE_SHARE = 0.25
# Fewer values than this, if they follow each other closely, look selected by chance.
MIN_SELECTIVE_VALUES = 30
# A breach in `all` is an echo if one cohort of a split explains it, or at most this share of them.
FEW_COHORTS = 0.35
# Sampling gives a Kolmogorov-Smirnov distance above this, over the root of the values, once in 100 times.
KS_NOISE = 1.63
# A flaw is lasting, and never routine, from this size on, or once it has gone on for this time and windows.
LASTING_SIZE = 2.5 * DAY
LASTING_DURATION = WEEK
LASTING_WINDOWS = 3
# A flaw is learned from only if it went on for at most this time, or for one window.
LONGEST_LEARNED_FLAW = 4 * DAY
# Live flaws can raise the tolerance to at most this multiple of the reference's own budget size.
LEARNED_SIZE_FACTOR = 6
# Live flaws are remembered for this time, and of each kind only so many of the largest.
FLAW_MEMORY = 365 * DAY
KEPT_FLAWS_OF_A_KIND = 12
# While the data is sound, a flaw shrinks by this share of the time, and by this multiple of the usual share.
FLAW_SHRINKING = 0.15
FLAW_SHRINKING_PER_USUAL_SHARE = 2
# A flaw has ended when it has shrunk to nothing, or after this time without a breach.
FLAW_ENDS_AFTER = 2 * DAY

# Categories that the reference lacks

# A category is absent from a window in which it has at most this part of its usual share.
ABSENT_CATEGORY_SHARE = 0.05
# It has vanished once so many of its values were to be expected,
VANISHED_CATEGORY_VALUES = 10
# and it has been absent for this many times its longest absence in the reference.
LONGEST_ABSENCE_FACTOR = 2
# Until then it may be vanishing, if it has been absent for this share of the time of the unseen categories.
VANISHING_SHARE = 0.33
# Unseen categories have replaced known ones if the vanished ones had this part of their share.
REPLACED_SHARE = 0.5
# They have stopped coming if a window lacks them in which so many were expected, or under this share.
UNSEEN_VALUES_EXPECTED = 3
MIN_UNSEEN_SHARE = 0.025
# So many new categories of one column are told in this time.
NEW_CATEGORIES_IN_A_PERIOD = 3
NEW_CATEGORY_PERIOD = 30 * DAY
# A category that was told before gets an episode again, which does not fire, once it has stayed this long.
STAYING_CATEGORY = 2 * WEEK
# So many of a model's told categories are remembered.
REMEMBERED_CATEGORIES = 500
# A new category is laid on all traffic if that has this part of its share in the leading cohort.
EVERYWHERE_SHARE = 0.7

# How much drift a fault explains

# A fault that touches a smaller share of another cohort's rows explains none of that cohort's drift.
MIN_FAULT_SPREAD = 0.01
# When lost rows are estimated from those that arrived, at least this share is taken to have arrived.
MIN_SURVIVING_SHARE = 0.05

# The expected volume

# The volume and its dispersion are means over about this many windows.
VOLUME_MEMORY = 50
# The volume is also a mean over at least about this many rows.
VOLUME_MEMORY_ROWS = 400
# A slot's volume is known after MIN_VOLUME_WINDOWS windows with MIN_VOLUME_ROWS rows in all,
# or after MIN_SPARSE_VOLUME_WINDOWS windows with fewer.
MIN_VOLUME_WINDOWS = 3
MIN_VOLUME_ROWS = 100
MIN_SPARSE_VOLUME_WINDOWS = 12
# A slot that has never been seen may be a quiet one, so the mean volume over this number is expected of it.
UNSEEN_SLOT_DIVISOR = 20
# A dispersion that rests on n windows is multiplied by 1 + DISPERSION_CAUTION / n.
DISPERSION_CAUTION = 6
# No dispersion is taken to be lower than this,
MIN_DISPERSION = 0.1
# and counts of fewer rows than this cannot show that they are steadier than Poisson counts.
MIN_ROWS_FOR_STEADINESS = 5
# A window is an outlier if its rows are beyond the margin, and this many standard deviations off.
OUTLIER_DEVIATIONS = 4
# An outlier counts towards the dispersion with this weight, and as this multiple of the dispersion.
OUTLIER_WEIGHT = 0.02
OUTLIER_DISPERSION = 4
# A lower volume becomes the norm after a week, and after at least this many windows.
MIN_WINDOWS_FOR_NEW_VOLUME = 21
# A higher volume becomes the norm this many times as fast.
SURGE_SPEEDUP = 7
# A cohort's late rows count towards its expected rows if their usual share is above this.
HABITUAL_LATE_SHARE = 0.25

# Silence

# A cohort is silent from this surprise on. Chance gives such a gap about once in 160,000 times.
SILENCE_SURPRISE = 12.0
# When silence is judged, this is added to a dispersion that has not been measured yet.
UNMEASURED_DISPERSION = 10
# A source may have this share of empty windows until it has shown otherwise,
UNKNOWN_GAP_SHARE = 0.9
# and no reference is taken to show a higher share than this.
MAX_GAP_SHARE = 0.99
# After n live windows with rows, the reference's share of gaps has faded by this to the power of n² / 4.
REFERENCE_GAP_FADING = 0.7
# The share of empty windows is a mean over about this many windows with rows.
GAP_MEMORY = 500
# Reported gaps are learned as normal once their count, which fades over so many windows, is above the limit.
REPORTED_GAP_MEMORY = 12
RECURRING_GAPS = 1.5

# Rows that move between cohorts

# A move must be larger than this many standard deviations of the total volume.
REROUTING_DEVIATIONS = 3
# At most this share of the moved rows may be missing from the total.
REROUTING_UNMATCHED_SHARE = 0.3
# After this many such windows in a row, the cohorts' volumes are learned again.
REROUTING_WINDOWS = 2

# The cadence of devices

# A device is judged once it has reported in this many windows.
MIN_DEVICE_WINDOWS = 8
# A device is silent after this many times its longest recent gap, or this many times its lateness.
SILENT_GAPS = 3
SILENT_LATENESSES = 2
# The mean gap is a mean over about this many reports.
MEAN_GAP_MEMORY = 50
# The longest gap and the lateness fade by these factors with each report.
LONGEST_GAP_FADING = 0.98
LATENESS_FADING = 0.9
# A device reports regularly if its longest recent gap is at most this many times its mean gap.
REGULAR_GAP_RATIO = 3.5
# A device is no longer tracked after this long, and after at least so many times its longest gap.
DEVICE_RETIREMENT = 30 * DAY
DEVICE_RETIREMENT_GAPS = 30

# The drift of devices

# A device's own mean and variance are fixed after this many windows.
DEVICE_BASELINE_WINDOWS = 24
# The weight of the past in a device's trend.
DEVICE_TREND_MEMORY = 0.7
# The fleet's movement is the median of at least this many devices.
MIN_FLEET_DEVICES = 3
# A device's variance takes this many degrees of freedom from the fleet's.
BORROWED_FREEDOM = 12
# From this many devices on, the spread of the fleet's scores corrects the theoretical one.
MIN_DEVICES_FOR_SPREAD = 20
# A device with a lower score gets a p-value of 1.
MIN_DEVICE_SCORE = 2
# The share of the devices reported as drifting that may be false discoveries.
DEVICE_FALSE_DISCOVERY_RATE = 0.01
# A device is reported as drifting only if its trend, in normal scores, is at least this.
MIN_DEVICE_EFFECT = 0.1
