"""What a column's name suggests."""

import re


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


TIME = _set("timestamp time datetime date ts t at epoch unix created")
MOMENT = _set("timestamp datetime date event")
DATE_PART = _set(
    "year yr month day hour hr minute second week weekday dow doy quarter dayofweek dayofyear weekofyear"
)
IDENTIFIER = _set("id uuid guid key pk index idx")
ROW = _set("row event request record message prediction inference transaction trace sample")
NUMBERED = _set(
    "flight order ticket invoice account customer user session trip product item sku phone zip zipcode "
    "postcode port number"
)
DEVICE = _set("device sensor serial host hostname machine node meter vehicle vin imei tailnum station asset")
RELEASE = _set("firmware fw version release build variant")
PLACE = _set(
    "origin region site station country city zone plant factory line gateway cluster datacenter location "
    "platform channel segment tenant market store fleet cohort hardware"
)
PREDICTION = _set("prediction predicted pred yhat proba probability prob")
DECISION = _set("decision output")
LABEL = _set("label target y y_true ground_truth truth actual")


def words(name: str) -> list[str]:
    """`deviceID` and `device_id` both give device, id."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def mentions(name: str, vocabulary: frozenset[str]) -> bool:
    return not vocabulary.isdisjoint(words(name))


def is_one(name: str, vocabulary: frozenset[str]) -> bool:
    """Whether the column names such a thing (`sensor_id`), and does not measure one (`sensor_temp`)."""
    parts = words(name)
    if len(parts) > 1 and parts[-1] in IDENTIFIER | {"name", "no", "num", "number", "code"}:
        parts = parts[:-1]
    return bool(parts) and parts[-1] in vocabulary
