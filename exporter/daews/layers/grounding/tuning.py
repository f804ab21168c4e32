"""The tuned constants of the grounding layer's scores.

All were set by judgement; no record says that any was fitted to a data set. docs/validation.md says how well
the resulting scores did.
"""

# Only this many turns of one conversation are scored, so that no conversation can fill a window.
MOST_TURNS = 3
# Of a longer answer, this many claims are checked, evenly spread.
MOST_CLAIMS = 64
# A claim of fewer words, such as "In 1872.", is looked up together with its question, and counts for less.
FRAGMENT_WORDS = 3
# Words are compared by this many of their first letters.
STEM_LETTERS = 5

# A source of up to this many characters is read whole, with no search for passages.
SHORT_SOURCE_CHARACTERS = 400
# Of a source with more sentences than this, only a shortlist is embedded: those that share most with a claim.
MOST_EMBEDDED_SENTENCES = 60
SHORTLIST_SENTENCES = 16
# The most sentences that are joined into one premise, since a summary fuses several.
MOST_JOINED_SENTENCES = 3
