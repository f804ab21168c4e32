"""The tuned constants of the outcome layer.

Those of harm were set on the five streams of the field test (docs/validation.md), and the others by
judgement. The tests check them on synthetic rows whose labels follow a known law.
"""

from daews.config.durations import DAY

# Boundaries and effects

# A cohort's rows are pooled over windows until there are this many. On fewer, chance alone would cross most
# boundaries on a rate.
FEWEST_BOUNDARY_ROWS = 100
# Shuffled rows understate how much windows vary, so with such a reference `min_effect` is multiplied by this.
SHUFFLED_EFFECT_FACTOR = 1.5

# Diagnosis

# The weight that the labels behind a diagnosis keep from one window to the next.
LABEL_MEMORY = 0.75
# The number of bands of expected log odds, each 1 wide, in which binary labels are counted.
LOG_ODDS_BANDS = 16
# The share of the deviance that label drift may leave unexplained. A fading memory blends in windows from
# before the change, which no single factor fits.
UNEXPLAINED_SHARE = 0.1
# A numeric label's residuals are clipped at this many standard deviations.
LARGEST_RESIDUAL = 5

# The classes of a binary task

# A file may have this share of labels that are of neither class. They are left out, with a note.
STRAY_LABEL_SHARE = 0.1
# A class is inferred to be the positive one if its probabilities rank higher by so many standard deviations.
POSITIVE_CLASS_Z = 4.0

# The expectation of a label

# With fewer labelled rows in the reference, performance is measured, but neither estimated nor scored.
FEWEST_LABELS = 200
# The rows of the reference from which the trees learn, and the classes that are told apart.
MOST_TRAINING_ROWS = 80_000
MOST_CLASSES = 32
# A tree costs as much as its rows times its classes, so a model with many probabilities gets fewer rows.
MOST_TRAINING_PROBABILITIES = 400_000
# The number of quantiles that stand for the distribution of a numeric label's residuals.
RESIDUAL_QUANTILES = 32
# The count that each row of the confusion matrix starts with, so that no class is impossible.
CONFUSION_PRIOR = 0.5

# The boosted trees

TREE_BINS = 32
TREE_DEPTH = 3
LEARNING_RATE = 0.4
MOST_TREES = 60
# Boosting stops after this many trees that do not lower the loss of the held-out rows.
EARLY_STOPPING_TREES = 4
# The weight of a prior of zero in each leaf, which shrinks a leaf with few rows.
LEAF_PRIOR_WEIGHT = 10.0
# Of more columns than this, only the best for a first split are used.
MOST_SPLIT_COLUMNS = 20
# Where the Huber loss turns from quadratic to linear, in mean absolute errors.
HUBER_LIMIT = 3
# The largest gradient of one row in the fit of the scale, so that an outlier cannot dominate it.
LARGEST_SCALE_GRADIENT = 8

# The calibration curve

CURVE_KNOTS = 16
# The penalties on the curve's bends, slopes and heights, as they differ from those of perfect calibration.
# The first keeps the curve of a small reference near a straight line in log odds.
BEND_PENALTY = 10.0
SLOPE_PENALTY = 0.1
HEIGHT_PENALTY = 1e-4

# The residuals of classes

# The rows above this quantile of the error are mostly confident mistakes, whose share moves first.
SURPRISE_QUANTILE = 0.95
# The edges of the residuals' bins below the median. They are finer in the tail, where rare classes fall.
LOWER_BIN_EDGES = (0.002, 0.007, 0.02, 0.05, 0.12, 0.28)

# How long a window waits for its labels, if the config gives no `maturity`

# A window that lacks labels waits for at least this many later windows.
FEWEST_WAITING_WINDOWS = 20
# It also waits for this multiple of the delay within which this share of the labels has come.
DELAY_MARGIN = 1.5
DELAY_QUANTILE = 0.99
# The weight that the counts of past delays keep with each scored window.
DELAY_MEMORY = 0.995

# Harm

# The recent mean of the loss fades over this time, but within these numbers of windows.
LOSS_MEMORY, FEWEST_MEMORY_WINDOWS, MOST_MEMORY_WINDOWS = 4 * DAY, 4, 96
# It also spans enough rows for a standard error of about this share of the tolerance.
RECENT_MEAN_ERROR = 0.5
# Harm ends once the loss is down to this share of the tolerance.
RELEASE_SHARE = 0.5
# The recent mean and the CUSUM are held at these multiples of the tolerance and the threshold, so that the
# time to recover does not grow with the harm.
RECENT_EXCESS_CAP, CUSUM_CAP = 5.0, 1.25
# A window's loss is clipped at this many standard deviations beyond the tolerance. In the recent mean, it may
# always count up to this excess, or a steady model's collapse would take days to show.
LOSS_CLIP, SURE_EXCESS = 3.0, 2.0
# A rise must last for this many windows with labels.
FEWEST_HARM_WINDOWS = 3
# Beyond so many cohorts, a cohort's tolerance grows with their number, up to this multiple of the model's.
FEW_COHORTS, LARGEST_COHORT_FACTOR = 4, 3.0
# The tolerance is at least this many standard errors of the reference's mean.
REFERENCE_ERRORS = 3.0
# A cohort with fewer labels in the reference is compared with the whole model's loss.
FEWEST_COHORT_LABELS = 30
# A reference with fewer windows, or without a clock, is taken to vary between windows by this share.
FEWEST_VARIANCE_WINDOWS, ASSUMED_WINDOW_SD = 8, 0.15
SMALLEST_ROW_VARIANCE = 0.01
# The lengths of the batches of windows for the long-run variance. A longer one must fit in this many times.
BATCH_MEAN_SPANS, FEWEST_BATCH_MEANS = (4, 16, 64, 256), 16
# Harm is the whole model's if the other cohorts' loss is up by this share of the harmed ones' rise.
BROAD_HARM_SHARE = 0.5
# Harm names this many inputs as likely causes, of those with this share of the prediction's variance.
MOST_LIKELY_CAUSES, LEAST_CAUSE_IMPORTANCE = 3, 0.01
