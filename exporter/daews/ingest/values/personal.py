"""Recognises columns and values that look as if they were about one person."""

import re
from enum import StrEnum

_MAX_EXAMINED_CHARS = 300


class Personal(StrEnum):
    """A kind of personal data. Each value is the phrase that messages use for it."""

    EMAIL = "e-mail addresses"
    PHONE = "phone numbers"
    IP = "IP addresses"
    ACCOUNT = "card or account numbers"
    IDENTITY = "ids of people"
    NAME = "names of people"
    ADDRESS = "postal addresses"
    BIRTH = "dates of birth"
    PAY = "people's pay"


_PEOPLE = "user|patient|employee|person|member|student|driver|applicant|passenger|guest|cardholder"
_NUMBER = "(id|no|nr|num|number)"
# These patterns match the end of a name, so that `work_email` counts and `email_count` does not.
_BY_NAME = {
    Personal.EMAIL: "e_?mail(_addr(ess)?)?",
    Personal.PHONE: f"(tele|cell_?|mobile_?)?phone(_?{_NUMBER})?|(mobile|fax|tel)_{_NUMBER}|msisdn",
    Personal.IP: "ip(v[46])?(_?addr(ess)?)?",
    Personal.ACCOUNT: f"iban|(credit|debit)_?card|(card|cc|account|acct)_?{_NUMBER}|bank_account",
    Personal.IDENTITY: f"ssn|(passport|social_security)(_{_NUMBER})?|(national|tax|{_PEOPLE})_?{_NUMBER}",
    Personal.NAME: f"(first|last|full|middle|given|family|maiden|sur|nick|customer|contact|{_PEOPLE})_?name"
    "|^name",
    Personal.ADDRESS: "(home|street|postal|mailing|billing|shipping)_address|^address|^street",
    Personal.BIRTH: "dob|date_of_birth|birth_?(date|day)",
    Personal.PAY: "(salary|wages?|income|earnings)(_(usd|eur|gbp|amount))?",
}
_NAMES = {kind: re.compile(f"(^|_)({pattern})$") for kind, pattern in _BY_NAME.items()}
_VALUES = {
    Personal.EMAIL: re.compile(r"[^\s@]@[^\s@]+\.[^\W\d_]{2}"),
    Personal.PHONE: re.compile(r"^(\+[1-9]([ ().-]{0,2}\d){7,14}|(\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4})$"),
    Personal.IP: re.compile(
        r"^((\d{1,3}\.){3}\d{1,3}|([\da-f]{1,4}:){7}[\da-f]{1,4}|[\da-f]{4}(:[\da-f]{1,4})*::[\da-f:]*)$",
        re.IGNORECASE,
    ),
    Personal.ACCOUNT: re.compile(r"^[A-Z]{2}\d{2} ?[A-Z\d]{4}( ?\d){7}( ?[A-Z\d]){0,19}$"),  # IBAN
    Personal.IDENTITY: re.compile(r"^\d{3}-\d{2}-\d{4}$"),
}
_CARD = re.compile(r"[2-6]([ -]?[0-9]){14,18}")


def personal_by_name(column: str) -> Personal | None:
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column).lower())
    return next((kind for kind, pattern in _NAMES.items() if pattern.search("_".join(words))), None)


def personal_by_value(value: str) -> Personal | None:
    value = value[:_MAX_EXAMINED_CHARS].strip()
    if _CARD.fullmatch(value) and _passes_luhn(value):
        return Personal.ACCOUNT
    return next((kind for kind, pattern in _VALUES.items() if pattern.search(value)), None)


def _passes_luhn(number: str) -> bool:
    """Returns whether the number ends in the check digit that payment cards have."""
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    doubled = [2 * digit for digit in digits[1::2]]
    checksum = sum(digits[::2]) + sum(value // 10 + value % 10 for value in doubled)
    return checksum % 10 == 0
