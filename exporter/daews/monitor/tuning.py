"""The tuned constants of fitting a baseline, of the warm-up and of resets.

All of them were set by judgement. Those of fitting were adjusted by hand during development, on the real
streams of docs/validation.md and on synthetic streams. No record of the single trials exists.
"""

from daews.config.durations import DAY, WEEK
from daews.drift.tuning import LOCAL_PERIOD

# Cutting a reference into windows

# A reference with timestamps is cut by time only if that gives this many windows with enough rows,
MIN_REAL_WINDOWS = 16
# and if it has at least one row for so many windows.
MAX_WINDOWS_PER_ROW = 10
# Nights and weekends are part of a cycle. A longer gap only says that the reference is in pieces.
LONGEST_REFERENCE_GAP = 4 * DAY
# That gap lasts at least this many windows. Windows without a daily cycle have the second limit instead.
MIN_REFERENCE_GAP_WINDOWS = 4
REFERENCE_GAP_WINDOWS_WITHOUT_CYCLE = 100
# Any other reference is shuffled into this many windows; or into fewer, so that each cohort has `min_rows`.
DRAWN_WINDOWS = 48
MIN_DRAWN_WINDOWS = 12
# If it has timestamps, it is also cut into this many runs of rows, which show how its means wander.
ORDERED_RUNS = 40
# A reference that is too long for memory is sampled in runs of this many windows, and in at least so many.
SAMPLED_RUN_WINDOWS = 24
MIN_SAMPLED_RUNS = 8

# The budget that a calibration aims at

# A reference is short if it covers less than this share of a budget period.
SHORT_REFERENCE_SHARE = 0.4
# A reference that is shorter than a budget period aims at a period that is up to this many times as long.
MAX_BUDGET_CAUTION = 2
# A provisional calibration aims at no more than this many windows for each false alert.
MAX_PROVISIONAL_BUDGET = 1000
# A short reference is brief, and gets the test of the mean, if it has fewer windows or covers less time.
BRIEF_REFERENCE_WINDOWS = 96
BRIEF_REFERENCE_DURATION = DAY
# The budget can change by this factor without a new fit. It is the range that the curve was fitted over.
MAX_BUDGET_CHANGE = 3.0
# The scales of a feature that was moved to a regime seen in n windows are widened by 1 + this / sqrt(n).
MOVED_FEATURE_WIDENING = 1.5

# The warm-up

# The warm-up lasts this long, so that it shows the weekly cycle,
WARM_UP_DURATION = 3 * WEEK
# and at least this many periods of LOCAL_PERIOD windows.
MIN_WARM_UP_PERIODS = 6

# Pauses that are entered after their windows have closed

# After a pause of this length, the volume is learned again.
PAUSE_THAT_RESETS_VOLUME = DAY
# After this many windows, the local reference holds next to nothing of a paused window.
LOCAL_REFERENCE_MEMORY = 12 * LOCAL_PERIOD
