"""The defaults that daews derives when a key is not set. All were set by judgement.

A default that is a plain value stands beside its key, and docs/reference/config.md lists it.
"""

from daews.config.durations import DAY, MINUTE, SECOND

# Without `false_alert_every`, a model may raise one false alert in whichever of these is longer.
DEFAULT_BUDGET = 30 * DAY
DEFAULT_BUDGET_WINDOWS = 200.0
MIN_BUDGET_WINDOWS = 10  # No budget may be shorter than this many windows.

# Without `grace`, a window stays open for its length over this divisor, within the two limits.
# `expect_every` gets the same share as slack.
GRACE_DIVISOR = 10
MIN_GRACE = SECOND
MAX_GRACE = 15 * MINUTE

# Without `max_lateness`, a late row is scored for whichever of these is longer.
DEFAULT_LATENESS = 2 * DAY  # This covers a daily upload.
DEFAULT_LATENESS_WINDOWS = 2
