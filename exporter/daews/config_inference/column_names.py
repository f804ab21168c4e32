"""Recognises what a column's name suggests about its role."""

import re


def _vocabulary(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Each vocabulary holds the words that suggest one role for a column.
TIME = _vocabulary("timestamp time datetime date ts t at epoch unix created")
MOMENT = _vocabulary("timestamp datetime date event")
DATE_PART = _vocabulary(
    "year yr month day hour hr minute second week weekday dow doy quarter dayofweek dayofyear weekofyear"
)
IDENTIFIER = _vocabulary("id uuid guid key pk index idx")
ROW = _vocabulary("row event request record message prediction inference transaction trace sample")
NUMBERED = _vocabulary(
    "flight order ticket invoice account customer user session trip product item sku phone zip zipcode "
    "postcode port number"
)
DEVICE = _vocabulary(
    "device sensor serial host hostname machine node meter vehicle vin imei tailnum station asset"
)
RELEASE = _vocabulary("firmware fw version release build variant")
PLACE = _vocabulary(
    "origin region site station country city zone plant factory line gateway cluster datacenter location "
    "platform channel segment tenant market store fleet cohort hardware"
)
PREDICTION = _vocabulary("prediction predicted pred yhat proba probability prob")
DECISION = _vocabulary("decision output")
LABEL = _vocabulary("label target y y_true ground_truth truth actual")


def words(name: str) -> list[str]:
    """Splits a name into lower-case words, so that `deviceID` and `device_id` both give device and id."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def mentions(name: str, vocabulary: frozenset[str]) -> bool:
    return not vocabulary.isdisjoint(words(name))


def names_a(name: str, vocabulary: frozenset[str]) -> bool:
    """Returns whether the column names such a thing (`sensor_id`), unlike a measurement (`sensor_temp`)."""
    parts = words(name)
    if len(parts) > 1 and parts[-1] in IDENTIFIER | {"name", "no", "num", "number", "code"}:
        parts = parts[:-1]
    return bool(parts) and parts[-1] in vocabulary
