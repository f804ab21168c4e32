"""The constants that shape the statistics of follow-up, and of reopening a dismissed warning.

All of them were set by judgement. None was tuned on data.
"""

# A measure needs this many windows on each side of an action before its change gets a standard error.
MIN_FOLLOW_UP_WINDOWS = 3
# The chance that noise alone makes an action's rollback due. Its conditions, cohorts and windows share it.
FALSE_ROLLBACK_PROBABILITY = 0.05

# A dismissed warning reopens only if its effect has grown by more than this many standard errors.
REGROWTH_STANDARD_ERRORS = 3
# A greater uncertainty counts as this one, at which the standard error is as large as the effect.
MAX_REGROWTH_UNCERTAINTY = 0.5
