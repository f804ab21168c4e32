"""The tuned constants of the schedules.

All were set by judgement. None was fitted to real data; tests/sidecar/test_schedule.py checks them on
simulated senders with wrong clocks, backfills and outages.
"""

from daews.config.durations import SECOND

# The watermark is a median over about a window's worth of the latest rows, within these limits.
MIN_VOTES = 21
MAX_VOTES = 50_001
# A new watermark must stand for this long, so that one request from a wrong clock decides nothing.
SETTLE = SECOND
# After this long without old rows, a few current ones mean that a backfill has ended.
HISTORY_PAUSE = 5 * SECOND
# When rows stop, the watermark follows the host's clock at this multiple of their usual delay. A daily
# upload's median row is half a day old, and the next upload is a day away.
DELAY_MULTIPLE = 3

# The share of a window during which the sidecar may have been away without spoiling the window's volume.
NEGLIGIBLE_UNWATCHED_SHARE = 0.02
# A replay's last batch counts as finished if it spans this share of the median batch's time.
FINISHED_BATCH_SPAN = 0.9

# The latest rows, as a share of a window's, whose median time says how far the open window has come.
PROGRESS_VOTES_SHARE = 1 / 60

# A sender of old rows lags, and does no backfill, if it covers at most this many windows of the past in each
# window, and pauses for at most so many windows.
LAGGING_PACE = 2
LAGGING_PAUSE_WINDOWS = 2
