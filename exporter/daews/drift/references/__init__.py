"""What each window is compared with: the anchor, the local reference and the cohort's peers."""

from daews.drift.thin_windows import ThinWindows as ThinWindows
from daews.drift.tuning import LOCAL_PERIOD as LOCAL_PERIOD
