"""The tuned constants of fitting a baseline, of the warm-up and of resets."""

from daews.config.durations import DAY
from daews.drift.tuning import LOCAL_PERIOD

PAUSE_THAT_RESETS_VOLUME = DAY
LOCAL_REFERENCE_MEMORY = 12 * LOCAL_PERIOD
