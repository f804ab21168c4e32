"""The tuned constants of windows, cohorts and summaries.

These values were set by judgement during development, and no record of single trials exists. The figures in
docs/validation.md were measured with them. Stored baselines keep what was fitted with the values of their
time.
"""

# Cohorts

# This share of the positions is kept for new cohorts that bring `min_rows` rows at once.
RESERVED_SHARE = 0.1
# A value was no real cohort if it came in at most so many windows, and has then been absent for so many.
TRANSIENT_MAX_WINDOWS = 2
TRANSIENT_QUIET_WINDOWS = 8
# By default, a cohort retires after a week without rows, but after no fewer windows than this.
MIN_RETIRING_WINDOWS = 21
# A release retires sooner, since nobody waits for it to come back.
RELEASE_RETIRING_WINDOWS = 6

# Pauses

# A pause that covers no more than this share of a window does not exempt it.
MIN_PAUSED_SHARE = 0.05

# Late rows

# A cohort's usual share of late rows is an average over about this many windows with rows.
LATE_SHARE_WINDOWS = 8
# Above this share of late rows in a window, a cohort counts as having uploaded a backlog.
NOTABLE_LATE_SHARE = 0.1
# Above this usual share, a cohort may have windows without rows between its uploads.
HABITUAL_LATE_SHARE = 0.25
# Above this share of all rows, late rows distort the mix of cohorts.
DISTORTING_LATE_SHARE = 0.03
# With each upload, a cohort's remembered lag shrinks by at most this factor.
LAG_DECAY = 0.9
# The next upload is expected within this many times the lag.
LAG_MARGIN = 2
# A fleet's mix is not scored in at most this many first windows, while devices may be yet to upload.
MAX_FIRST_UPLOAD_WINDOWS = 26
# Peers are compared if their share of late rows is near this quantile of the peers' shares, and at most this.
PEER_LATE_QUANTILE = 0.25
MAX_PEER_LATE_SHARE = 0.5

# Daily and weekly cycles

# A reference must span this many days or weeks to show that cycle. It is three, less some slack.
MIN_CYCLES = 2.9
# A reference that spans this many weeks can tell weekends from working days.
MIN_WEEKS_FOR_WEEKENDS = 0.97
# The reference is cut into at most this many folds, which are held out in turn.
MAX_FOLDS = 12
# A reference without cycles is cut into about this many blocks.
BLOCKS_WITHOUT_CYCLES = 12

# Monthly and yearly cycles

# A reference must span this many days to be tested for a monthly cycle, and this many for a yearly one.
MIN_DAYS_FOR_MONTHS = 88
MIN_DAYS_FOR_YEAR = 350
# No more than this many days in a row of the year may be without rows.
MAX_GAP_IN_YEAR = 35
# A longer span is that of a wrong clock.
MAX_DAYS_FOR_CYCLES = 20_000
# The shares of this many categories of a column are tested.
CATEGORIES_TESTED_FOR_CYCLES = 3
# A day is compared with the median of this many days around it.
RUNNING_MEDIAN_DAYS = 15
# A day of the month must stand out in this many months. At most so many days get an effect of their own.
MIN_MONTHS = 3
MAX_MONTH_DAYS = 8
# The chance of finding a day of the month, a monthly swing or a yearly one in a model that has none.
MONTH_DAY_SIGNIFICANCE = 0.02
MONTHLY_SIGNIFICANCE = 0.001
YEARLY_SIGNIFICANCE = 0.0002
# In a model with a yearly cycle, the p-value under which a column has one.
FURTHER_YEARLY_SIGNIFICANCE = 0.03
# In a reference of fewer years, a yearly wave must also fit better than a line does.
CYCLES_THAT_RULE_OUT_A_TREND = 1.9
# The test for a sine wave needs this many degrees of freedom. Its squared errors are at least the next value.
MIN_HARMONIC_DEGREES_OF_FREEDOM = 20
NEGLIGIBLE_SQUARED_ERROR = 1e-9
# The year has this many slots. Their effects are smoothed by a Gaussian kernel with a deviation of so many.
SLOTS_IN_A_YEAR = 73
YEARLY_KERNEL_SLOTS = 3.0
# An effect is shrunk as if this share of a usual slot's rows had shown none.
YEARLY_PRIOR_SHARE = 0.01
# A cohort's effect is at most this multiple of that of `all`.
MAX_YEARLY_MULTIPLE = 2

# Bins

# Ranks are clipped to this range before they become normal scores.
RANK_RANGE = (0.002, 0.998)
# One value in this many, at each end, may be a glitch that must not set a column's scale.
VALUES_PER_GLITCH = 500
# Values rest in a bin if more than this share of its steps, and this many besides, repeat the value before.
RESTING_REPEAT_SHARE = 0.4
RESTING_EXTRA_REPEATS = 2
# A column with this share of its steps in such bins is merely coarse.
COARSE_COLUMN_SHARE = 0.5

# Jumps (set on the simulated sensors of benchmarks/short_reference.py)

# A jump is this many times the usual change between two rows, and this many times the reference's largest.
JUMP_DEVIATIONS = 6
JUMP_MARGIN = 1.25
# The reference must have this many changes of a column.
MIN_STEPS_FOR_JUMPS = 20
# The two rows may be this many usual intervals apart.
MAX_JUMP_INTERVALS = 4

# Joint features

# A column takes part if at most this share of its reference values is missing.
JOINT_MAX_MISSING_SHARE = 0.2
# The reference needs this many rows for each such column.
JOINT_MIN_ROWS_PER_COLUMN = 20
# The random frequencies are clipped to this range, in radians for each standard deviation.
JOINT_FREQUENCY_RANGE = (0.5, 1.5)
# The least variance that a wave is taken to have within a window.
JOINT_MIN_WAVE_VARIANCE = 1e-4
# The penalty of the ridge regression that reconstructs each column from the others.
JOINT_RIDGE_PENALTY = 0.02

# Embeddings. The first three fix the layout of stored summaries, so a change needs a migration.

# Vectors are projected to this many dimensions.
PROJECTED_DIMENSIONS = 64
# The number of random Fourier features that approximate the Gaussian kernel.
KERNEL_WAVES = 128
# The effective rank is measured in this many of the projected dimensions.
RANK_DIMENSIONS = 32
# The inverse of the kernel's bandwidth, in units of the reference's radius.
KERNEL_FREQUENCY = 1.5
# The space is cut into at most this many regions, by this many rounds of k-means.
MAX_REGIONS = 12
K_MEANS_ROUNDS = 8
# Clusters fit their own rows better than new ones, so they are fitted on only one reference row in this many.
ROWS_PER_CLUSTERED_ROW = 5
# A text's words are hashed into this many dimensions.
WORD_DIMENSIONS = 256
# A reference's text is judged by the words of all but one of this many blocks of it.
VOCABULARY_BLOCKS = 32
