"""The thresholds by which `daews init` guesses. They shape only the config that it proposes.

All of them were set by judgement. There is no record that any was fitted to data.
"""

# Windows and cohorts

ENOUGH_WINDOWS = 30  # Calibration needs about this many windows in the reference.
GOOD_ROWS = 20  # A cohort should have this many rows in a window.
LEAST_ROWS = 10  # With fewer rows than this in a window, a cohort is not proposed.
MAX_SHORT_WINDOWS = 2000  # A window of under an hour is lengthened while the reference has more than these.
MAX_ROW_WINDOWS = 400  # A window of rows is lengthened while the reference has more than these.
MAX_SPLITS = 3  # At most this many columns are proposed for `cohorts`.
MAX_COHORTS_PER_SPLIT = 50  # A split has at most this many values.
MIN_SPLIT_FILLED_SHARE = 0.9  # A split has a value in at least this share of rows.

# The type of a column

TYPE_SAMPLE_ROWS = 200  # Text is not read as numbers if, among this many first values, ...
MAX_SAMPLE_NON_NUMBERS = 150  # ... more than this many are no numbers.
MAX_NON_NUMBERS_PER_NUMBER = 0.2  # A numeric column has at most this many other texts for each number.
MAX_CODES = 100  # Whole numbers that are stored as text are categories, up to this many different ones.
MAX_CLASSES = 20  # A prediction of whole numbers is a class, up to this many different ones.
TEXT_SAMPLE_ROWS = 1000  # Free text and units are recognised in this many first values.
MIN_FREE_TEXT_SPACES = 4  # Free text has at least this many spaces in a value, on average.

# These numbers conventionally stand for a missing reading.
MISSING_MARKERS = (-99, -200, -999, -9999, -99999, -32768, -999.9, 999, 9999, 99999, 999.9, 65535)
MIN_MARKER_REPEATS = 3  # A marker occurs at least this often.
MIN_DISTINCT_FOR_MARKERS = 4  # A column with fewer different values has no markers.
MIN_REPORTED_MISSING_SHARE = 0.01  # A comment states a feature's missing share from this on.

# Columns that are left out

FEW_VALUES = 20  # A column with about this many different values is fine as categories, whatever it holds.
MANY_VALUES = 50  # Free text and named identifiers have more than this many different values.
MAX_CATEGORIES = 1000  # Text with more different values is an identifier, whatever its name.
MIN_UNIT_SHARE = 0.9  # A column holds numbers with a unit if more than this share of its values do.
MAX_COUNTER_RESETS_PER_RISE = 0.02  # A counter falls at most this often for each time that it rises.
MIN_ROWS_FOR_BLOCKS = 50  # With fewer rows, values may come in blocks by chance.
PERSONAL_SAMPLE_ROWS = 500  # Personal data is looked for in about this many rows, spread over the column.
MIN_PERSONAL_SHARE = 0.25  # It is well above 0.1, the share of random numbers that pass as a card's.

# The id and the label

MIN_ID_DISTINCT_SHARE = 0.9  # An id has at least this many different values for each row.
MIN_LABEL_ROWS = 500  # A label is recognised by its values only in this many rows or more.
CALIBRATION_BINS = 10  # The probabilities are compared with a possible label in this many bins.
MAX_CALIBRATION_ERROR = 0.04  # A label's frequency lies this close to the probability, on average.
MAX_RELATIVE_BRIER_SCORE = 0.9  # The probabilities predict a label better than its mean does, by this ratio.

# The timestamp

TIME_SAMPLE_ROWS = 300  # Times are recognised in about this many rows, spread over the column.
MIN_TIMESTAMP_SHARE = 0.8  # A column holds dates if more than this share of its values are plausible ones.
MIN_TIME_OF_DAY_SHARE = 0.9  # A column holds times of day if more than this share of its values are such.
ZONE_SAMPLE_ROWS = 2000  # A time zone is tested on about this many rows.
MIN_ZONE_AGREEMENT = 0.995  # A zone must give the local hour of more than this share of the rows.
