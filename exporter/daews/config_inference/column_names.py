"""Recognises what a column's name suggests about its role."""

import re


def _vocabulary(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Each vocabulary holds the words that suggest one role for a column.
TIME = _vocabulary("timestamp time datetime date dt ds ts t at epoch unix utc when created")
PERIOD = _vocabulary("year quarter month yearmonth yyyymm ym week day period")
_MOMENT = _vocabulary("timestamp datetime date event")
EVENT_TIME = _vocabulary("timestamp event scored predicted prediction inference request logged observed")
# These dates describe a person, a thing or a plan. The next ones tell when a row was stored.
OTHER_DATE = _vocabulary(
    "birth born dob birthday birthdate signup registered registration joined hire hired account member "
    "customer user expiry expires expiration due since first last previous next built founded manufactured"
)
BOOKKEEPING = _vocabulary("updated modified loaded ingested inserted exported extracted etl synced")
DATE_PART = _vocabulary(
    "year yr month day hour hr minute second week weekday dow doy quarter dayofweek dayofyear weekofyear "
    "wday yday mday mnth mon mo qtr wk dom"
)
DURATION = _vocabulary("duration elapsed latency wait delay runtime length lap pace took")
TEXT = _vocabulary(
    "text prompt query question answer response completion message comment review title description body"
)
IDENTIFIER = _vocabulary("id uuid guid key pk idx")
ROW_NAME = _vocabulary("rownames unnamed")  # R and pandas call the index so when they read it back.
ROW = _vocabulary("row event request record message prediction inference transaction trace sample")
NUMBERED = _vocabulary(
    "flight order ticket invoice account customer user session trip product item sku phone zip zipcode "
    "postcode port number"
)
DEVICE = _vocabulary(
    "device sensor serial host hostname machine node meter vehicle vin imei tailnum station asset"
)
RELEASE = _vocabulary("firmware fw ver version release build variant")
PLACE = _vocabulary(
    "origin region site station country city zone plant factory line gateway cluster datacenter location "
    "platform channel segment tenant market store fleet cohort hardware state province continent "
    "district branch"
)
PREDICTION = _vocabulary(
    "prediction predictions predicted predict pred preds yhat hat proba probas probability probabilities "
    "prob probs forecast"
)
SCORE = _vocabulary("score confidence conf")
CLASS_PROBABILITY = PREDICTION | SCORE | _vocabulary("p scores softmax output outputs")
DECISION = _vocabulary("decision output")
TRUTH = _vocabulary("label target y true truth actual actuals observed obs outcome gt")
YES = _vocabulary("1 true yes positive pos")
_LABELS = _vocabulary(
    "label target y_true ytrue ground_truth truth actual true_label true_class actual_label actual_class"
)


def words(name: str) -> list[str]:
    """Splits a name into lower-case words, so that `deviceID` and `device_id` both give device and id."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def field_name(name: str) -> str:
    """Returns a nested field's own name, without those of the objects around it."""
    return name.rpartition(".")[2]


def mentions(name: str, vocabulary: frozenset[str]) -> bool:
    return not vocabulary.isdisjoint(words(name))


def names_a(name: str, vocabulary: frozenset[str]) -> bool:
    """Returns whether the column names such a thing (`sensor_id`), unlike a measurement (`sensor_temp`)."""
    parts = words(name)
    if len(parts) > 1 and parts[-1] in IDENTIFIER | {"name", "no", "num", "number", "code"}:
        parts = parts[:-1]
    return bool(parts) and parts[-1] in vocabulary


def names_a_moment(name: str) -> bool:
    """Returns whether the name is that of a point in time (`ts`, `order_date`), unlike `response_time`."""
    parts = words(name)
    return set(parts) <= TIME | PERIOD or mentions(name, _MOMENT) or parts[-1] in ("at", "ts", "dt", "utc")


def is_label(name: str) -> bool:
    """Returns whether the name alone shows a label. `y` does not, since it may be an axis or a series."""
    return "_".join(words(field_name(name))) in _LABELS
