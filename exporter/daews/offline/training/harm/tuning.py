"""The recipe of the forecast of harm. A pair is a range, and a longer tuple lists equal choices."""

# Training has so many deployments on each public stream, and this multiple of that on generated ones.
DEPLOYMENTS, GENERATED_FACTOR = 40, 3

# A deployment.
TRAINING_WEEKS = (4, 8, 13, 26, 52, 52)
REFERENCE_WEEKS = (4, 6, 8, 8, 13, 26)
LIVE_WEEKS = 30
COHORTS = (1, 3)
WINDOW_HOURS = (3, 6, 6, 12, 24, 24, 24)
FEWEST_WINDOW_ROWS = 20
LOSS_TOLERANCES = (0.1, 0.2, 0.2, 0.2, 0.2, 0.3, 0.5)
BINARY_CHANCE, BINARY_QUANTILE = 0.4, (0.5, 0.85)  # that the label is whether the target passes a quantile
LOGARITHM_CHANCE = 0.6  # that a positive target is predicted on that scale
TREES_CHANCE, RIDGE = 0.6, 0.01  # the other models are linear
BREAKS_CHANCE, BREAKS, BREAK_DAYS = 0.25, 2, (2, 28)
CONFINED_CHANCE = 0.5  # that a break has one cohort only

# A generated stream. Movements are in standard deviations, or in shares of a loading or of the noise.
GENERATED_DAYS = 730
COLUMNS = (4, 7)
DAILY_ROWS = (24, 150)  # of each cohort
WEATHER_MEMORY, WANDER_MEMORY = (0.3, 0.85), (0.97, 0.998)  # the correlation between successive days
FACTOR_MOVEMENT, LEVEL_MOVEMENT, LOADING_MOVEMENT, NOISE_MOVEMENT = 1.5, 0.7, 0.3, 0.4
NOISE, NOISE_TAIL = (0.3, 1.0), (3, 20)
COHORT_OFFSET = 0.2

# Each deployment is learned from with its labels this many days late. None stands for no labels.
LABEL_DELAY_DAYS = (0, 0, 1, 2, 4, None)
DEPLOYMENTS_OF_A_BATCH, SAMPLES_OF_A_DEPLOYMENT = 32, 8
STEPS, RATE = 600, 0.004  # of gradient descent
