"""The tuned constants of the grounding layer's scores.

`COVERING_SENTENCES` was chosen on the development half of QAGS, and the others were set by judgement.
docs/validation.md says how well the resulting scores did.
"""

# Raise this whenever the same text gets other scores. References are then scored again, so no change of the
# scorer looks like drift.
SCORER_VERSION = 2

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
# A question is compared with this many sentences of the source: those that share most words with it.
SHORTLIST_SENTENCES = 4
# A claim's passage joins this many sentences that have its words, since a summary fuses several.
COVERING_SENTENCES = 2
