"""The tuned constants of the scenario generator, other than each family's ranges in settings.py.

All were set by judgement, and none was fitted to real data. A change alters the stream that a seed gives, and
so the figures in docs/validation.md. Pairs are ranges, and lengths count windows.
"""

# The stable background. Amplitudes are in standard deviations of a row's own noise.
TRAFFIC_CYCLE = 0.2  # the daily swing of the number of rows, as a share of its mean
COHORT_SIZE = (0.8, 1.2)  # a cohort's rows, as a multiple of the average
COMMON_ROW_LOADING = (-0.6, 0.6)  # how much a column follows the noise that a row's columns share
OWN_LEVEL_LOADING, COMMON_LEVEL_LOADING = 0.8, 0.6  # a column's own slow noise, and that of all columns
COHORT_OFFSET = 0.2  # the spread of the cohorts' constant offsets
SKEWED_CHANCE = 0.3  # the chance that a numeric feature is log-normal
SKEWED_SCALE = 0.3  # the spread of such a feature's logarithm
CORRECTION_QUANTILE = 0.9  # an answer above this quantile gets a human correction
LOG_ODDS_SPREAD = 2  # the spread of the predictions' log odds
LOG_ODDS_OFFSET = (0, 1.5)  # subtracted from them, which makes positive labels rarer
LABEL_NOISE = 0.5  # the spread of the part of the true log odds that the model cannot see

# Events.
FAULT_LENGTH = (6, 16)
FAULT_SHARE = (0.6, 0.9)  # the share of rows that a fault hits
TRANSIENT_LENGTH = (1, 2)
TRANSIENT_SIZE = 2.0  # as a multiple of a lasting change
CHANGED_FEATURES = (1, 3)  # how many features covariate drift moves
CHANGED_SCORES = (1, 2)  # how many scores grounding drift moves
EMBEDDING_GAIN = 1.5  # embeddings move this much further than numbers do for the same size
DONOR_ROWS = 30  # a row copies values from one of this many rows before it, which keeps the season

# Precursors.
PRECURSOR_START = 0.5  # a precursor starts at this share of its final strength
FLICKER_GAIN = 1.5  # a flicker is this much stronger than a steady precursor while it is on
FLICKER_CHANCE = 0.6  # the chance that a flicker is on in its last window
UNREST_MEMORY = 0.6  # the autocorrelation of the swings of an unrest

# Seasons. A stream's columns have heights around one of these, in standard deviations.
SEASON_HEIGHT = (0.2, 1.2)
SEASON_PHASE_SPREAD = 0.1  # between its columns, in years
