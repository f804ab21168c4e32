"""Writes a draft as commented YAML."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from daews.config_inference.cohorts import could_split
from daews.config_inference.column_profile import ColumnProfile
from daews.config_inference.config_keys import config_keys
from daews.config_inference.draft import Draft
from daews.config_inference.tuning import MIN_REPORTED_MISSING_SHARE

_COMMENT_COLUMN = 42
_KEY_ORDER = (
    *("reference", "timestamp", "timestamp_format", "timezone", "id"),
    *("window", "expect_every", "min_rows", "false_alert_every", "cohorts", "device", "prediction", "label"),
)
_YAML_KEYWORDS = {"null", "true", "false", "yes", "no", "on", "off", "y", "n"}


def config_text(draft: Draft, name: str, reference: object, false_alert_every: str | None) -> str:
    keys = {"reference": reference, "false_alert_every": false_alert_every, **config_keys(draft)}
    lines = [
        "# Written by `daews init`. These are guesses: edit them, then run `daews check`.",
        "# Paths are relative to this file. docs/reference/config.md explains every key.",
        "models:",
        f"  - name: {_scalar(name)}",
    ]
    comments, hints = _comments(draft), _hints(draft)
    for key in _KEY_ORDER:
        if keys.get(key):
            lines.append(_line(f"{key}: {_flow(keys[key])}", comments.get(key, "")))
        elif key in hints:
            example, purpose = hints[key]
            lines.append(_line(f"# {key}: {example}", purpose))
    return "\n".join([*lines, *_features(draft, keys.get("features", {}))]) + "\n"


def _flow(value: Any) -> str:
    """Writes a value on one line."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_flow(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_flow, value))}]"
    if isinstance(value, str):
        return value if re.fullmatch(r"[0-9]+([smhd]| rows)", value) else _scalar(value)
    return np.format_float_positional(value, trim="-")


def _scalar(text: str) -> str:
    """Quotes the text unless that is plainly needless, so that no name can be read as YAML's syntax."""
    if (
        re.fullmatch(r"[A-Za-z_/][\w./()+-]*( [\w()+]+)*", text, re.ASCII)
        and text.lower() not in _YAML_KEYWORDS
    ):
        return text
    quoted = json.dumps(text, ensure_ascii=False)
    return "".join(char if char.isprintable() else f"\\U{ord(char):08x}" for char in quoted)


def _line(setting: str, comment: str = "", indent: int = 4) -> str:
    text = " " * indent + setting
    return f"{text:<{_COMMENT_COLUMN}}  # {comment}" if comment else text


def _comments(draft: Draft) -> dict[str, str]:
    """Returns the comment on each key that is set."""
    fit = draft.fit
    counts = " and ".join(f"{cohort.distinct:,}" for cohort in draft.cohorts)
    return {
        "reference": "what normal looks like",
        "timezone": "the zone whose days the data follows",
        "id": "finds duplicates",
        "window": f"{fit.windows:,} in the reference, with about {fit.rows:,} rows each",
        "expect_every": "the rows of each date are one batch",
        "min_rows": "rows are few; this also makes statistics of so few rows public",
        "cohorts": f"{counts} values, each watched apart from the whole",
        "device": f"{draft.device.distinct:,} devices" if draft.device else "",
        "label": "the truth: in the row, or sent later by id",
    }


def _hints(draft: Draft) -> dict[str, tuple[str, str]]:
    """Returns an example and the purpose of each key that is worth setting if it was not guessed."""
    splits = (profile for profile, kind in draft.features if kind == "categorical" and could_split(profile))
    split = next((_scalar(profile.name) for profile in splits), "COLUMN")
    hints = {
        "timestamp": ("COLUMN", "there is none, so windows count rows"),
        "id": ("COLUMN", "a unique id for each row finds duplicates"),
        "cohorts": (f"[{split}]", "would watch each value apart from the whole"),
    }
    if draft.timestamp and draft.fit.size.micros:
        hints["false_alert_every"] = "30d", "default: 30 days or 200 windows, whichever is longer"
    if draft.prediction:
        hints["label"] = "COLUMN", "the truth would give performance and concept drift"
    return hints


def _features(draft: Draft, settings: dict[str, Any]) -> Iterator[str]:
    yield _line("features:" if draft.features else "# features:")
    for profile, kind in draft.features:
        yield _line(f"{_scalar(profile.name)}: {_flow(settings[profile.name])}", _remarks(profile, kind), 6)
    if draft.left_out:
        yield _line("# Left out; remove the # to watch one:", indent=6)
    for profile, reason in draft.left_out:
        is_personal = profile.name in draft.personal
        setting = f"{{type: {profile.type}, sensitive: true}}" if is_personal else profile.type
        yield _line(f"# {_scalar(profile.name)}: {setting}", reason, indent=6)


def _remarks(profile: ColumnProfile, kind: str) -> str:
    markers = profile.missing_markers if kind == "numeric" else []
    listed = [*markers, *profile.text_markers] if kind == "numeric" else []
    usable = profile.present - (profile.values.is_in(markers).sum() if markers else 0)
    missing = 1 - usable / len(profile.values)
    remarks = [
        f"{profile.distinct:,} values" if kind == "categorical" else "",
        f"{_flow(listed)[1:-1]} seems to mean no reading" if listed else "",
        f"{missing:.0%} missing" if missing >= MIN_REPORTED_MISSING_SHARE else "",
    ]
    return "; ".join(filter(None, remarks))
