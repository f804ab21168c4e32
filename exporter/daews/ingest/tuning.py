"""The constants with which ingest interprets loosely written input. Limits on size are in limits.py.

All of them were set by judgement. None was fitted to data.
"""

# The separator and the header of a CSV are inferred from this many rows at its start.
CSV_LAYOUT_ROWS = 60

# The decimal mark of a CSV is inferred from about this many rows, spread over the table.
DECIMAL_MARK_SAMPLE_ROWS = 2000

# Candidates for the format of a column of dates come from about this many of its distinct values.
DATE_FORMAT_SAMPLE_VALUES = 50

# A sheet that has this many times fewer cells than the largest one is taken for notes, and is ignored.
NOTES_SHEET_RATIO = 10

# An optional column that a reference lacks counts as misspelt if an unused column's name is this similar.
MISSPELLING_SIMILARITY = 0.82

# A model's outputs count as class probabilities if each row's sum is this close to 1.
PROBABILITY_SUM_TOLERANCE = 0.02

# `classes` is in the wrong order if another order agrees with the labels in this share of the rows more, and
# by this many times what the best of all orders gains by chance.
CLASS_ORDER_GAIN, CLASS_ORDER_ERRORS = 0.15, 2

# Where no config names the fields, those count that this share of a column's objects have.
USUAL_FIELD_SHARE = 0.1

# A text is described by this many characters at each of its ends, and by this many of their words.
TEXT_END_CHARACTERS, TEXT_SAMPLED_WORDS = 2000, 32
# Its script is that of most letters among this many characters at each end.
SCRIPT_END_CHARACTERS = 100

# A sensitive number without `round_to` is rounded to this many significant digits.
SENSITIVE_SIGNIFICANT_DIGITS = 2
