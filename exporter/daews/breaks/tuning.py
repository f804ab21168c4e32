"""The tuned constants of the break detectors.

They were set on the five streams of the field test (docs/validation.md), seeds 0 to 2, by studying each miss
and each false alarm.
"""

# ---- Looks at the open window ----
LOOKS_PER_WINDOW = 120
ROWS_PER_LOOK = 4  # of each cohort; so the cost does not grow with the traffic

# ---- Which values are implausible ----
OUTLIER_SHARE = 0.001  # of the reference's values at each end, which do not count as its range
# A plausible value lies beyond the known range by less than this share of the range's end, or less than the
# range's width if that is nearer. But this many robust standard deviations are always allowed.
RANGE_MARGIN = 0.5
SMALLEST_MARGIN = 0.5
RARELY_HIGHER = 0.005  # the share of the known values above which a value is implausibly high
SMOOTHING_BINS = 3  # on each side, of four to an octave
NEVER_SEEN = 2e-5  # a magnitude whose bins hold a smaller share of the values counts as never seen
RARE_DENSITY = 1e-4  # is added to every density, so that no single value decides a likelihood
FEWEST_VALUES = 200  # before a magnitude can count as never seen
SELDOM_REPEATS = 0.02  # in a column whose values repeat less often, a repeat is implausible

# ---- Gross breaks ----
IMPLAUSIBLE_VALUES = 5  # raise a break
# An explanation is sought at these counts of implausible values. After the last, they count as real.
EXPLANATION_COUNTS = (5, 8, 12, 16)
RARE_VALUES = 10  # are needed of values that are not outside the range
LEAK_PER_VALUE = 0.04  # of one implausible value, forgotten with each plausible one
FEWEST_LOOKS = 3  # that the implausible values must span, so that one bad request raises nothing
EXPLAINED_ROWS = 64  # at most so many recent rows must fit the explanation
UNEXPLAINED_SHARE = 0.15  # of them may still be implausible once the break is undone
LIKELIHOOD_GAIN = 1.0  # nats for each row, by which undoing the break must improve the fit
UNIT_FACTORS = (10, 60, 100, 1000, 3600, 1e6, 1e9)
JUMP_POWER = 0.7  # a change of unit must begin with a jump by its factor to this power
SMALLEST_STEP_NOISE = 0.02  # of the logarithm from row to row, when a jump is matched with a factor
VARIATION_POWER = 0.45  # and the steps from row to row must change by its factor to this one
SMALLEST_JUMP = 1.0  # and a swap or a sign with one by so many robust standard deviations
SMALLEST_RATIO = 3.0  # or, in the columns of a swap, by this factor
JUMP_ROWS = 3  # between the medians of so many rows on either side
ROWS_BEFORE_A_JUMP = 16  # are needed to know how the values varied
REPEATS_OF_A_DEFAULT = 12

# ---- Steps against the recent past ----
PAST_WINDOWS = 21
QUICK_STEP_WINDOWS = 3  # a step of this length marks drift that has been raised anyway as a break
LASTING_STEP_WINDOWS = 8  # storms last for days, so only a step of this length is news by itself
ODD_WINDOWS = {QUICK_STEP_WINDOWS: 1, LASTING_STEP_WINDOWS: 2}  # so many may fall short of the step
NOISE_MEMORY = 90  # windows over which a series' usual noise is averaged
LOW_QUANTILE = 0.1  # weather and load move a column's upper tail, so an offset shows best here
QUICK_STEP_SCORE = 5.5  # robust standard deviations of the recent past
LASTING_STEP_SCORE = 4.3  # at least, and this multiple of the reference's clearest step
REFERENCE_STEP_MARGIN = 2.0
MOST_REFERENCE_WINDOWS = 3000  # the newest, in which that step is sought
STEP_EFFECT = 0.2  # standard deviations of rows
STEP_VALID_WINDOWS = 16  # for so long, a step is the cause of a level that its cell reaches
FEWEST_PEERS = 2

# ---- Segments ----
MOST_SEGMENTS = 12  # the most frequent values of each categorical feature
MOST_SEGMENT_SERIES = 2000  # pairs of a segment and a column
SEGMENT_FIT_ROWS = 150_000  # of a larger reference; they give each hour of the week about 900
RIDGE = 0.05
LARGEST_RESIDUAL = 3.0  # standard deviations, so that one wild row is no step
SEGMENT_EFFECT = 0.4  # standard deviations of rows
SEGMENT_SCORE = 3.2  # to raise an episode, before the correction for the number of tests
NAMING_SCORE = 2.0  # likewise, to name the segment of an episode that is open anyway
SEGMENT_ROWS = 3  # thinner windows are merged forward
SMALLEST_SEGMENT = 0.01  # of the reference's rows
SMALLEST_REST = 0.2  # of a window's rows must lie outside the segment
