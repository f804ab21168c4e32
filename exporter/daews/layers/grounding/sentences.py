"""Text becomes sentences, claims and the words that carry their meaning. The rules are for English."""

import re
import textwrap
import unicodedata

from daews.layers.grounding.tuning import STEM_LETTERS

_LONGEST = 500  # characters, so that a few sentences and a claim fit a model's context
_NO_ACCENTS = dict.fromkeys(range(0x300, 0x370))
_SHORT_FORMS = "mr mrs ms dr prof st mt jr sr vs inc ltd co gen gov sen rep lt col fig approx".split()  # noqa: SIM905
_END = re.compile(
    r"(?<=[.!?])(?<!\b[a-z]\.)"
    + "".join(rf"(?<!\b{short}\.)" for short in _SHORT_FORMS)
    + r"[\"'\u201d\u2019)]*\s+"
    r"|(?<=[\u3002\uff01\uff1f])"
    r"|\n(?![ \t]*(?-i:[a-z]))",  # before a small letter, the line was only wrapped
    re.IGNORECASE,
)
_BULLET = re.compile(r"^[ \t]*(?:[-*\u2022]|\d{1,2}[.)])[ \t]+", re.MULTILINE)
_MARKUP = re.compile(r"\[\^?\d+(?:, ?\d+)*\]|\*\*|`")
_LOOSE_MARK = re.compile(r" (?=[,.!?;:%](?: |$)|'(?:s|re|ve|m|ll|d)\b|n't\b)")
_WORD = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d_]+")
_FUNCTION_WORDS = frozenset(
    """a an the and or but if so as of at by for from in into on onto to with about than then that this these
    those there here it its he him his she her they them their is are was were be been being am do does did
    has have had will would can could may might shall should which who whom whose what when where why how
    also too very just such some any s t d m re ve ll""".split()  # noqa: SIM905
)
_LEAD_IN = re.compile(
    r"(?:(?:yes|yeah|yep|no|nope|well|oh|ah|wow|sure|ok|okay|right|hi|hello|hey|haha|lol|thanks|sorry"
    r"|of course|certainly|absolutely|actually|however|overall|in (?:summary|short|conclusion))"
    r"\s*(?:[,.!]+|$)"
    r"|(?:according to|based on) (?:the|these|this|your) (?:\w+ )?"
    r"(?:context|documents?|passages?|sources?|text|article|information)(?: provided| given)?,?"
    r"|the (?:context|document|passage|source|text|article) (?:says|states|mentions|notes|reports) that"
    r"|i (?:think|believe)(?: that)?\b"
    r"|(?P<telling>did you know(?: that)?))\s*",
    re.IGNORECASE,
)
_COURTESY = re.compile(
    r"(?:(?:hi|hello|hey)(?: \w+)?|good (?:morning|afternoon|evening|luck)|(?:good)?bye|you're welcome"
    r"|(?:that's a |that is a )?(?:good|great) question|have a (?:good|nice|great) \w+|i see"
    r"|(?:thanks|thank you)(?: (?:so|very) much)?(?: for\D{0,60})?|(?:i'm |i am )?(?:happy|glad) to help"
    r"|(?:i )?hope (?:this|that) helps|(?:please )?(?:let me know|feel free to)\D{0,80}"
    r"|i (?:\w+ )?agree(?: with (?:you|that))?|indeed|exactly|(?:you're|you are) right"
    r"|(?:that's|that is|how|sounds) (?:so |very |really )?"
    r"(?:right|true|correct|great|good|nice|cool|awesome|amazing|interesting)"
    r"|(?:it|he|she|they) (?:sure |certainly |really )?(?:is|are|was|were|do|does|did|has|have|can|will)"
    r"|here(?: is|'s| are) .{0,80}:|#+ .{0,80}|\S+(?: \S+){0,2}:)[.!]*",
    re.IGNORECASE,
)
_DECLINING = re.compile(
    r"(?:i'm sorry,? (?:but )?|unfortunately,? )?"
    r"(?:i(?: do not| don't) (?:know|remember|have (?:enough|any|that))"
    r"|i(?: cannot| can't| could not| couldn't|(?: am|'m) (?:unable|not able) to) "
    r"(?:answer|find|help|say|tell)"
    r"|i(?: am|'m) not (?:sure|certain)|unable to answer"
    r"|the (?:\w+ )?(?:context|documents?|passages?|sources?|text) (?:does not|do not|doesn't|don't) )",
    re.IGNORECASE,
)
_OFFER_OR_REQUEST = re.compile(
    r"\b(?:(?:can|could|may|shall|should) (?:i|you)|would you like|do you (?:mean|need|want)"
    r"|anything else)\b",
    re.IGNORECASE,
)
_PRONOUN_FIRST = re.compile(r"\W*(?:he|his|she|her|its?|they|their|this|these|that)\b", re.IGNORECASE)
_BUT = re.compile(r",? (?:but|though|although) ", re.IGNORECASE)
_HEDGE = re.compile(
    r"\b(?:maybe|perhaps|possibly|probably|might|i (?:think|believe|guess)|not sure|unclear|it seems)\b",
    re.IGNORECASE,
)
_CORRECTING = re.compile(
    r"\b(?:(?:that|this|it)(?:'s| is) (?:wrong|incorrect|not (?:right|true|correct|what i))"
    r"|you(?:'re| are) (?:wrong|mistaken)|you misunderstood"
    r"|no,? i (?:meant|said|asked)|i did(?:n't| not) ask)",
    re.IGNORECASE,
)


def sentences(text: str) -> list[str]:
    text = _MARKUP.sub("", _BULLET.sub("\n\n", text.replace("\u2019", "'")))
    tidy = (_LOOSE_MARK.sub("", " ".join(piece.split())) for piece in _END.split(text))
    return [part for piece in tidy if _WORD.search(piece) for part in _parts(piece)]


def _parts(sentence: str) -> list[str]:
    if len(sentence) <= _LONGEST:
        return [sentence]
    return textwrap.wrap(sentence, len(sentence) // (len(sentence) // _LONGEST + 1) + 30)


def claims(answer: str) -> list[str]:
    """What the answer asserts. Questions, courtesies, headings and admissions of ignorance assert nothing."""
    return list(dict.fromkeys(filter(None, map(_asserted, sentences(answer)))))


def questions(answer: str) -> list[str]:
    """What the answer asks, besides offering help or asking for it. One that declines may ask anything."""
    said = sentences(answer)
    if any(map(_DECLINING.search, said)):
        return []
    return [each for each in said if each.endswith("?") and not _OFFER_OR_REQUEST.search(each)]


def _asserted(sentence: str) -> str:
    while lead := _LEAD_IN.match(sentence):
        sentence = sentence[lead.end() :]
        if lead["telling"]:
            sentence = sentence.rstrip("?")
    if declined := _DECLINING.match(sentence):
        sentence = "".join(_BUT.split(sentence[declined.end() :], maxsplit=1)[1:])
    is_empty = (
        sentence.endswith(("?", "\uff1f")) or _COURTESY.fullmatch(sentence) or not _WORD.search(sentence)
    )
    return "" if is_empty else sentence


def words(text: str) -> frozenset[str]:
    """Numbers whole, and other words cut to a stem."""
    found = _WORD.findall(unicodedata.normalize("NFKD", text.casefold()).translate(_NO_ACCENTS))
    return frozenset(
        word.replace(",", "") if word[0].isdigit() else word.removesuffix("s")[:STEM_LETTERS]
        for word in found
        if word not in _FUNCTION_WORDS
    )


def refers_back(sentence: str) -> bool:
    """Whether it takes the sentence before to know who "she" or "it" is."""
    return bool(_PRONOUN_FIRST.match(sentence))


def hedged_share(answer: str) -> float | None:
    said = sentences(answer)
    return (
        sum(bool(_HEDGE.search(each) or _DECLINING.search(each)) for each in said) / len(said)
        if said
        else None
    )


def is_correction(message: str) -> bool:
    return bool(_CORRECTING.search(message.replace("\u2019", "'")))
