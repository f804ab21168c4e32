"""The tuned constants of the outcome layer's monitor, boundaries and diagnosis.

All were set by judgement, while developing on synthetic streams whose labels follow a known law.
"""

# A cohort's rows are pooled over windows until there are this many. On fewer, chance alone would cross most
# boundaries on a rate.
FEWEST_BOUNDARY_ROWS = 100
# Shuffled rows understate how much windows vary, so with such a reference `min_effect` is multiplied by this.
SHUFFLED_EFFECT_FACTOR = 1.5

# The weight that the labels behind a diagnosis keep from one window to the next.
LABEL_MEMORY = 0.75
# The number of bands of expected log odds, each 1 wide, in which binary labels are counted.
LOG_ODDS_BANDS = 16
# The share of the deviance that label drift may leave unexplained. A fading memory blends in windows from
# before the change, which no single factor fits.
UNEXPLAINED_SHARE = 0.1
