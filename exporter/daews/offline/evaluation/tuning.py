"""The tuned constants of evaluation. All were set by judgement, and none was fitted to data."""

# The block bootstrap that gives each figure its interval.
RESAMPLES = 1000
TARGET_BLOCKS = 30  # the number of blocks into which a few long trials, or a store's history, are cut
FEWEST_BLOCKS = 5  # a figure that rests on fewer blocks gets no interval
SHORTEST_BLOCK = 24  # in windows
TRIALS_FOR_WHOLE_BLOCKS = 10  # with this many trials, each trial is one block

# Folds.
FEWEST_FOLD_WINDOWS = 24  # a fold needs this many windows to learn from, and as many to test on
# Most models can have only a few kinds of drift, which the other injected events would outnumber. Each kind
# of drift therefore gets this many more chances to be drawn.
EXTRA_DRIFT_DRAWS = 3

# Metrics.
QUIET_WINDOWS = 3  # for a method without episodes, this many windows without a flag end an alert
CALIBRATION_BINS = 10  # the bins of equal width behind the expected calibration error
