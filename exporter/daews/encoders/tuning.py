"""The tuned constants of the encoders.

These values were set by judgement, and no record of single trials exists. docs/validation.md measures them
together. The fixed factors in inputs.py only bring the inputs to similar sizes, so they stay there.
"""

# The inputs. The shipped weights were trained with these values, so train them again after a change.

# The share of its last value that each moving average of a contrast keeps. The keys name inputs.
FILTER_MEMORIES = {"now": 0.0, "fast": 0.6, "middle": 0.85, "slow": 0.95, "steady": 0.92, "squares": 0.85}
# A standardised contrast is clipped to this size before any filter reads it.
MAX_CONTRAST = 8.0
# The filter `steady` clips at this size, so that only a lasting shift moves it far.
MAX_STEADY_CONTRAST = 1.5
# The filter `squares` clips a squared contrast at this size.
MAX_SQUARED_CONTRAST = 9
# A detector's evidence is clipped to this size.
MAX_EVIDENCE = 20

# `encoders: warn`

# The share of the false-alert budget that the encoders get. The detectors keep the rest.
SHARE = 0.5
# A signal counts as leading if it moved this share of the largest move. Noise reorders signals so close.
LEADING_SHARE = 0.75
# The log odds of the encoders' score are clipped to this size.
MAX_LOG_ODDS = 12
