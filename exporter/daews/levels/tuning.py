"""The tuned constants of materiality and boundaries. They were set by judgement, and fitted to no data."""

# The factor on `min_effect` for each `risk`.
EFFECT_FACTOR_BY_RISK = {"low": 2.0, "normal": 1.0, "high": 0.5}
# The factor on `min_effect` for a model whose decisions cannot be reversed.
IRREVERSIBLE_EFFECT_FACTOR = 0.5
# A cohort with a smaller share of the rows needs a larger effect, by the root of the shares' ratio.
SMALL_COHORT_SHARE = 0.05
# The effect that is needed stops growing at this share, where it has doubled.
TINY_COHORT_SHARE = SMALL_COHORT_SHARE / 4
# A quantity is near a boundary within this share of the limit. A column's own values are near it within
# one standard deviation.
NEAR_BOUNDARY = 0.1
