"""The tuned constants of the quality checks."""

from daews.config.durations import HOUR

LONG_WINDOW = 12 * HOUR  # from this length on, one bad window raises an incident
GROSS_RISE = 0.3
GROSS_RISE_IN_LONG_WINDOW = 0.45
COMMON_RISE_QUANTILE = 0.97
COMMON_RISE_FACTOR = 1.25
RARE_RISE_QUANTILE = 0.995
RARE_RISE_FACTOR = 1.5
PEER_RISE_QUANTILE = 0.75
REPEATING_SHARE = 0.005
NEARLY_FLAT = 0.75
FLAT_MARGIN_WITHOUT_REFERENCE = 0.9
