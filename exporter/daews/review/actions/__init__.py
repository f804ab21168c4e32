"""Actions on a warning: their recommendation, gates, hand-off by webhook and follow-up."""
