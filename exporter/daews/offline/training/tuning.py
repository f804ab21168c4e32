"""The tuned constants of training.

The shipped encoders were trained with these values. No record shows a search over them, so they count as set
by judgement, on the generated streams of curriculum.py.
"""

# The network's size.
WIDTH = 16  # of each window's embedding, and of each encoder's state
FUSED_WIDTH = 48  # of the layers that combine the encoders
ATTENTION_HEADS = 2
PATCH_WINDOWS = 4  # the windows that make one token of the Transformer
POSITION_SCALE = 0.3  # the spread of the initial position embeddings

# Gradient descent.
BATCH_SIZE = 256
WEIGHT_DECAY = 0.1
WARM_UP_SPEED = 20  # the learning rate peaks after about one step in this many, then falls to zero

# Pretraining.
PRETRAINING_STREAMS = 324
PRETRAINING_STEPS = 8000
PRETRAINING_RATE = 0.006  # the learning rate
CALIBRATION_STRIDE = 5  # one stream in this many is held out for calibration

# Fine-tuning.
FINE_TUNING_STEPS = 600
FINE_TUNING_STREAMS = 14  # generated streams that are mixed in
FINE_TUNING_RATE = 0.001  # the learning rate
TRAINING_SHARE = 0.7  # of the windows; the later ones test the result
TYPICAL_FALSE_RATE = 1 / 2000  # false warnings for each window and cohort, at which two curves are compared

# Calibration of the probabilities.
CALIBRATION_SAMPLES = 200_000  # at most
CALIBRATION_BOUNDS = ((0.25, 4), (-4, 4), (0.25, 4))  # Platt's slope and offset, and the inverse temperature

# The curve of false warnings against the threshold, which is fitted to a few points.
CURVE_POINTS = 6
RAREST_ALERT_EVERY, COMMONEST_ALERT_EVERY = 8000, 500  # the points' range, in stable windows of a cohort
FEWEST_ALERTS = 8  # false alerts behind the rarest point
FEWEST_WINDOWS_PER_ALERT = 200  # with fewer stable windows for each alert, no curve is fitted

# Harmless disturbances in the "stormy" families. Heights are in standard deviations of a column.
BURST_CHANCE = 1 / 30  # the chance that a burst begins in a window
BURST_HEIGHT = (0.05, 0.5)
BURST_LENGTH = (1, 8)  # in windows, the upper end excluded
BURST_FEATURE_CHANCE = 0.6  # the chance that a burst moves a given feature
SPELL_CHANCE = 0.75  # the chance that a stream has spells, each with a level of its own
SPELL_LENGTH = (4, 20)  # in windows, the upper end excluded
SPELL_HEIGHT = (0.1, 0.5)
SPELL_TAIL = 5  # the degrees of freedom of the levels' t distribution
