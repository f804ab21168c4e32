"""The thresholds by which `daews init` guesses. They shape only the config that it proposes.

All of them were set by judgement. There is no record that any was fitted to data.
"""

from daews.config.durations import DAY, WEEK

# Unless the data is to be split, no more of it is read once it has given this many values.
MAX_VALUES_READ = 50_000_000

# Windows and cohorts

ENOUGH_WINDOWS = 30  # Calibration needs about this many windows in the reference.
GOOD_ROWS = 20  # A cohort should have this many rows in a window.
GOOD_LONG_ROWS = 12  # These are enough in a window of a week or more, since waiting longer costs too much.
LEAST_ROWS = 10  # With fewer rows than this in a window, a cohort is not proposed.
LEAST_THIN_ROWS = 2  # A short reference of slow data may have this few rows in a window.
MAX_SHORT_WINDOWS = 2000  # A window of under an hour is lengthened while the reference has more than these.
MAX_ROW_WINDOWS = 400  # A window of rows is lengthened while the reference has more than these.
# From each length on, at least this share of the windows must have rows. Office hours fill a quarter.
MIN_FILLED_SHARES = ((WEEK, 0.9), (DAY, 0.5), (0, 0.15))
MAX_OUTAGES = 4  # The longest gaps, up to this many, do not count against that share.
MAX_SPLITS = 3  # At most this many columns are proposed for `cohorts`.
MAX_COHORTS_PER_SPLIT = 60  # A split has at most this many values.
MIN_SPLIT_FILLED_SHARE = 0.9  # A split has a value in at least this share of rows.
MIN_SERIES_SHARE = 0.98  # With the time, a column that names series tells this share of the rows apart.
MIN_SERIES_FILLED_SHARE = 0.6  # Series have rows for more than this share of the table's times, on average.
MIN_SERIES_ROWS = 30  # Series are cohorts if each has this many rows in the reference, and otherwise devices.

# The type of a column

TYPE_SAMPLE_ROWS = 200  # Text is not read as numbers if, among this many first values, ...
MAX_SAMPLE_NON_NUMBERS = 150  # ... more than this many are no numbers.
MAX_NON_NUMBERS_PER_NUMBER = 0.2  # A numeric column has at most this many other texts for each number.
MIN_DURATION_SHARE = 0.9  # Text holds durations if at least this share of its first values are such.
MAX_CODES = 100  # Whole numbers that are stored as text are categories, up to this many different ones.
MAX_CLASSES = 20  # A prediction of whole numbers is a class, up to this many different ones.
TEXT_SAMPLE_ROWS = 1000  # Free text and units are recognised in this many first values.
MIN_TEXT_WORDS = 6  # The median value of free text has at least this many words, ...
MIN_VARIED_TEXT_WORDS = 4  # ... or this many if the values are too varied for categories, ...
MIN_NAMED_TEXT_WORDS = 2  # ... or this many under a name such as `query`.

# These numbers conventionally stand for a missing reading.
MISSING_MARKERS = (-99, -200, -999, -9999, -99999, -32768, -999.9, 999, 9999, 99999, 999.9, 65535)
MIN_MARKER_REPEATS = 3  # A marker occurs at least this often.
MAX_TEXT_MARKERS = 3  # A numeric column has at most this many texts, such as `?`, that mean no reading.
MIN_DISTINCT_FOR_MARKERS = 4  # A column with fewer different values has no markers.
MIN_REPORTED_MISSING_SHARE = 0.01  # A comment states a feature's missing share from this on.

# Columns that are left out

FEW_VALUES = 20  # A column with about this many different values is fine as categories, whatever it holds.
MANY_VALUES = 50  # Free text and named identifiers have more than this many different values.
MAX_CATEGORIES = 1000  # Text with more different values is an identifier, whatever its name.
MIN_UNIT_SHARE = 0.9  # A column holds numbers with a unit if more than this share of its values do.
MAX_COUNTER_RESETS_PER_RISE = 0.02  # A counter falls at most this often for each time that it rises.
MIN_ROWS_FOR_BLOCKS = 50  # With fewer rows, values may come in blocks by chance.
MAX_RUNS_PER_ROW = 0.25  # A part of the row's own date changes at most this often from one row to the next.
MIN_EXPECTED_REPEATS = 10  # Whole numbers are an index if none repeats, where chance would repeat this many.
MAX_NEW_VALUE_SHARE = 0.4  # In the later half, at most this share of rows has values that the earlier lacks.
MIN_ROWS_PER_PASSING_VALUE = 10  # Rarer values are new in the later half by chance.
PERSONAL_SAMPLE_ROWS = 500  # Personal data is looked for in about this many rows, spread over the column.
MIN_PERSONAL_SHARE = 0.25  # It is well above 0.1, the share of random numbers that pass as a card's.

# The id, the prediction and the label

MAX_PROBABILITIES = 100  # A prediction has at most this many classes with a probability each.
MIN_AGREEMENT = 0.98  # A rule, such as that probabilities add up to 1, must hold in this share of the rows.
MIN_SKILL = 0.15  # The prediction beats chance by this much for a label whose name is only a hint.
MIN_ID_DISTINCT_SHARE = 0.9  # An id has at least this many different values for each row.
MIN_LABEL_ROWS = 500  # A label is recognised by its values only in this many rows or more.
CALIBRATION_BINS = 10  # The probabilities are compared with a possible label in this many bins.
MAX_CALIBRATION_ERROR = 0.04  # A label's frequency lies this close to the probability, on average.
MAX_RELATIVE_BRIER_SCORE = 0.9  # The probabilities predict a label better than its mean does, by this ratio.

# The timestamp

TIME_SAMPLE_ROWS = 300  # Times are recognised in about this many rows, spread over the column.
MIN_TIMESTAMP_SHARE = 0.8  # A column holds dates if more than this share of its values are plausible ones.
MIN_TIME_OF_DAY_SHARE = 0.9  # A column holds times of day if more than this share of its values are such.
MIN_JOINED_SHARE = 0.95  # A format that is only tried, as for a date in parts, must read this share of rows.
MIN_ORDERED_SHARE = 0.7  # Times are in order if more than this share of their steps go the same way.

# The time zone

ZONE_SAMPLE_ROWS = 2000  # Offsets and local hours are compared in about this many rows.
MIN_ZONE_AGREEMENT = 0.995  # A zone must give the local hour of more than this share of the rows.
ZONE_DAYS = 400  # The signs of summer time are looked for in this many last days.
MAX_LONE_GAP_SHARE = 0.002  # A skipped hour shows only if single hours are otherwise this seldom empty.
MIN_DAYS_FOR_SUMMER_TIME = 7  # A daily cycle can be seen to move only in this many days or more.
DAILY_CYCLE_SAMPLE_ROWS = 20_000  # The daily cycle is measured in about this many rows.
MIN_ZONE_GAIN = 50  # A zone must raise the log-likelihood of the times of day by this much in all, ...
MIN_ZONE_GAIN_PER_ROW = 0.005  # ... and by this much for each row.
SAME_ZONE_GAIN = 0.95  # Zones that reach this share of the best gain have the same summer time.

# The trial on the reference

TRIAL_WINDOWS = 200  # At most this many of the reference's windows are scored.
MIN_SCORED_SHARE = 0.5  # A note says so if drift is scored in a smaller share of the windows that have rows.
