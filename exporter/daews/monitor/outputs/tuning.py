"""The tuned constants of a monitor's outputs. All were set by judgement, and none changes a level."""

# The verdict on a batch. Units are standard deviations of the variation between the reference's batches.

# A root PSI this far above its mean is unusual in a single batch.
UNUSUAL_PSI_DEVIATIONS = 6.0
# An open episode of drift is still present if this batch and the trend both lie this far in its direction.
LASTING_DRIFT_DEVIATIONS = 2.0

# A verdict gives the shift of a mean only from this many standard deviations of single rows.
MIN_REPORTED_SHIFT = 0.1
# A cohort without rows has a usable share, of 0, only if this many rows were expected.
MIN_EXPECTED_ROWS_FOR_USABLE = 10
