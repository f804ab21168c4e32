"""Writes a draft as commented YAML."""

import json
import re
from collections.abc import Iterator

from daews.config_inference.column_profile import ColumnProfile
from daews.config_inference.draft import Draft
from daews.config_inference.tuning import MIN_REPORTED_MISSING_SHARE
from daews.config_inference.windows_and_cohorts import could_split

_COMMENT_COLUMN = 42
_YAML_KEYWORDS = {"null", "true", "false", "yes", "no", "on", "off", "y", "n"}


def config_text(draft: Draft, name: str, reference: str, false_alert_every: str | None) -> str:
    lines = [
        "# Written by `daews init`. These are guesses: edit them, then run `daews check`.",
        "# Paths are relative to this file. docs/configuration.md explains every key.",
        "models:",
        f"  - name: {_scalar(name)}",
        _line(f"reference: {_scalar(reference)}", "what normal looks like"),
        *_timestamp_and_id(draft),
        *_window(draft, false_alert_every),
        *_splits(draft),
        *_prediction_and_features(draft),
    ]
    return "\n".join(lines) + "\n"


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


def _timestamp_and_id(draft: Draft) -> Iterator[str]:
    if draft.timestamp is None:
        yield _line("# timestamp: COLUMN", "there is none, so windows count rows")
    else:
        yield _line(f"timestamp: {_scalar(draft.timestamp.column)}")
        if draft.timestamp.pattern:
            yield _line(f"timestamp_format: {_scalar(draft.timestamp.pattern)}")
        source = draft.timestamp.zone_source
        why = f"fits the column {_scalar(source)}" if source else "the zone whose days the data follows"
        yield _line(f"timezone: {_scalar(draft.timestamp.zone)}", why)
    if draft.id:
        yield _line(f"id: {_scalar(draft.id)}", "finds duplicates")
    else:
        yield _line("# id: COLUMN", "a unique id for each row finds duplicates")


def _window(draft: Draft, false_alert_every: str | None) -> Iterator[str]:
    fit = draft.fit
    rows = f"about {fit.rows:,} rows {'a cohort' if draft.cohorts else 'each'}"
    yield _line(f"window: {fit.size}", f"{fit.windows:,} in the reference, with {rows}")
    if false_alert_every:
        yield _line(f"false_alert_every: {false_alert_every}")
    elif draft.timestamp:
        yield _line("# false_alert_every: 30d", "default: 30 days or 200 windows, whichever is longer")


def _splits(draft: Draft) -> Iterator[str]:
    if draft.cohorts:
        counts = " and ".join(f"{cohort.distinct:,}" for cohort in draft.cohorts)
        listed = ", ".join(_scalar(cohort.name) for cohort in draft.cohorts)
        yield _line(f"cohorts: [{listed}]", f"{counts} values, each watched apart from the whole")
    else:
        options = (
            profile for profile, kind in draft.features if kind == "categorical" and could_split(profile)
        )
        example = next((_scalar(profile.name) for profile in options), "COLUMN")
        yield _line(f"# cohorts: [{example}]", "would watch each value apart from the whole")
    if draft.device:
        yield _line(f"device: {_scalar(draft.device.name)}", f"{draft.device.distinct:,} devices")


def _prediction_and_features(draft: Draft) -> Iterator[str]:
    if draft.prediction:
        profile, task = draft.prediction
        cut = "" if draft.threshold in (None, 0.5) else f", threshold: {draft.threshold}"
        yield _line(f"prediction: {{column: {_scalar(profile.name)}, task: {task}{cut}}}")
        if draft.label:
            yield _line(f"label: {_scalar(draft.label.name)}", "the truth: in the row, or sent later by id")
        else:
            yield _line("# label: COLUMN", "the truth would give performance and concept drift")
    yield _line("features:" if draft.features else "# features:")
    for profile, kind in draft.features:
        yield _feature(profile, kind)
    if draft.left_out:
        yield _line("# Left out; remove the # to watch one:", indent=6)
    for profile, reason in draft.left_out:
        is_personal = profile.name in draft.personal
        setting = f"{{type: {profile.type}, sensitive: true}}" if is_personal else profile.type
        yield _line(f"# {_scalar(profile.name)}: {setting}", reason, indent=6)


def _feature(profile: ColumnProfile, kind: str) -> str:
    markers = profile.missing_markers() if kind == "numeric" else []
    listed = ", ".join(f"{marker:g}" for marker in markers)
    setting = f"{{type: numeric, missing: [{listed}]}}" if markers else kind
    usable = profile.present - (profile.values.is_in(markers).sum() if markers else 0)
    missing = 1 - usable / len(profile.values)
    remarks = [
        f"{profile.distinct:,} values" if kind == "categorical" else "",
        f"{listed} seems to mean no reading" if markers else "",
        f"{missing:.0%} missing" if missing >= MIN_REPORTED_MISSING_SHARE else "",
    ]
    return _line(f"{_scalar(profile.name)}: {setting}", "; ".join(filter(None, remarks)), indent=6)
