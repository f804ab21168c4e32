"""The tuned constants of the commands."""

# `daews send` calls a batch a data fault if more than this share of its rows is rejected. Set by judgement.
MOST_REJECTED_SHARE = 0.02
