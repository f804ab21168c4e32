"""The tuned constants of the notification policy.

They were set on the five streams of the field test (docs/validation.md), seeds 0 to 2.
"""

from daews.config.durations import DAY, WEEK

# Movement settles once it has not grown for this long, and for this many windows.
SETTLE_AFTER, SETTLE_AFTER_WINDOWS = DAY, 3
# It has grown at this multiple of the size at which the wait began, and this many standard deviations more.
STILL_GROWING, SMALLEST_RISE = 1.25, 0.25

# An episode fires again at this multiple of the largest size that people have heard of, if that is also
# this many standard deviations more.
GROWTH_FACTOR, SMALLEST_GROWTH = 2.0, 0.5
# Or when it reaches this multiple of the cohorts, and this many more.
SPREAD_FACTOR, SMALLEST_SPREAD = 2.0, 2
# Drift of a category is a break if it rises this far above its mean over so many windows.
SMALLEST_JUMP, RECENT_SIZE_WINDOWS = 1.5, 16
# What happens within this many windows of a notification is the same news.
SAME_NEWS_WINDOWS = 3
# Scores are smoothed, so drift may outlast the break that explains it by this many windows.
EXPLAINED_WINDOWS = 8

# A measured loss speaks for the present while it is at most this old, or this many windows.
LOSS_VALID_FOR, LOSS_VALID_WINDOWS = WEEK, 10

# Labels come late, so harm is put down to an abrupt change that was raised up to this long before.
CAUSE_OF_HARM_FOR = 2 * WEEK

IMPORTANCE_ROWS = 20_000
IMPORTANCE_PASSES = 4  # of backfitting
