"""The constants of the forecast of harm. They were set by judgement. Train again after a change."""

from daews.config.durations import DAY, HOUR, WEEK

# The forecast is for the mean loss over this time.
HORIZON = WEEK
# It was trained and measured on windows of these lengths, and is given for no others.
SHORTEST_WINDOW, LONGEST_WINDOW = HOUR, DAY
# A measured loss that is older than this counts as unknown.
OLDEST_LOSS = WEEK

# The logarithm of the loss ratio is read linearly up to about this size, and compressed beyond it.
LOSS_SCALE = 0.15
SMALLEST_LOSS_RATIO = 0.1
# A cohort's rows in a day are clipped to the range that training had.
DAILY_ROWS = (10, 1000)
