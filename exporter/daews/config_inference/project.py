"""Runs `daews init`: it reads the data, and writes the config and, if asked, the two parts of the data."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from daews.config.durations import parse_duration
from daews.config.load import explain
from daews.config.local_files import data_files
from daews.config.schema import Config, Model
from daews.config.sources import PathList, Query, Source, local_paths
from daews.config.yaml_text import parse_yaml
from daews.config_inference.config_text import config_text
from daews.config_inference.draft import Draft, draft_model
from daews.config_inference.overrides import Overrides
from daews.config_inference.reference_key import reference_key
from daews.config_inference.reference_split import part_suffix, write_part
from daews.config_inference.trial import ReferenceTrial, try_on_reference
from daews.config_inference.tuning import MAX_VALUES_READ
from daews.errors import InputError
from daews.ingest.input_table import InputTable, describe_rejected
from daews.ingest.sources.reading import read_whole
from daews.ingest.values.timestamps import UNREAD


@dataclass(frozen=True)
class Project:
    """What `daews init` has written."""

    draft: Draft
    reference: Source
    rest: Path | None  # The file of the rows after the reference, if the data was split.
    trial: ReferenceTrial
    warnings: list[str]


def create_project(data: Source, out: Path, overrides: Overrides, overwrite: bool) -> Project:
    """Writes the config to `out`. It writes nothing unless all flags and the config are valid."""
    name = overrides.name or _model_name(data)
    overrides = replace(overrides, timestamp_format=_check_flags(name, overrides).timestamp_format)
    _check_targets([out], data, overwrite)
    parsed = read_whole(data, None if overrides.reference_until else MAX_VALUES_READ)
    if parsed.table.height == 1:
        hint = (
            "" if parsed.is_csv else '; JSON needs an object for each row, as from orient="records" in pandas'
        )
        raise InputError(f"{data} has one row only, which is too few to learn from{hint}")
    draft = draft_model(parsed, overrides)
    if not draft.features and not draft.prediction:
        reasons = "".join(f"\n  {profile.name!r}: {reason}" for profile, reason in draft.left_out[:10])
        raise InputError(f"{data}: no column is fit to watch; name some with --feature{reasons}")
    parts = {}
    if overrides.reference_until:
        rows_by_part = {"reference": draft.split.reference, "rest": draft.split.rest}
        parts = {
            out.parent / f"{name}-{part}{part_suffix(parsed)}": rows for part, rows in rows_by_part.items()
        }
        _check_targets(list(parts), data, overwrite)
    reference: Source = next(iter(parts), data)
    rest = next(reversed(parts), None)
    text = config_text(draft, name, reference_key(reference, out), overrides.false_alert_every)
    reference_rows = InputTable(parsed.table[draft.split.reference], decimal_mark=parsed.decimal_mark)
    trial = try_on_reference(_model_of(text), reference_rows)
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        for path, rows in parts.items():
            write_part(parsed, rows, path)
        out.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {error.filename or out}: {error.strerror or error}") from None
    return Project(draft, reference, rest, trial, [*draft.notes, *_warnings(draft, parsed), *trial.notes])


def _model_name(data: Source) -> str:
    """Takes the last name in the path that is more than wildcards or a partition."""
    path = "" if isinstance(data, Query) else str(data.paths[0] if isinstance(data, PathList) else data)
    stems = (part.split(".")[0] for part in reversed(Path(path).parts) if "=" not in part)
    stem = next((stem for stem in stems if stem.strip("*?")), "")
    return re.sub(r"[^A-Za-z0-9_-]+", "-", stem).strip("-_")[:63] or "model"


def _check_flags(name: str, overrides: Overrides) -> Model:
    """Validates the flags with the config's schema, before the data is read."""
    given = {key: getattr(overrides, key) for key in ("timezone", "window", "timestamp_format")}
    try:
        model = Model.model_validate(
            {"name": name, "features": {"x": "numeric"}} | {key: text for key, text in given.items() if text}
        )
        if overrides.false_alert_every:
            parse_duration(overrides.false_alert_every)
    except ValidationError as error:
        first = error.errors()[0]
        flag = str(first["loc"][0] if first["loc"] else "window").replace("_", "-")
        raise InputError(f"--{flag}: {explain(first)}") from None
    except ValueError as error:
        raise InputError(f"--false-alert-every: {error}") from None
    return model


def _check_targets(paths: list[Path], data: Source, overwrite: bool) -> None:
    for path in filter(Path.exists, paths):
        if path.is_dir():
            raise InputError(f"{path} is a folder; name a file, such as {path / 'daews.yaml'}")
        if any(path.samefile(file) for each in local_paths(data) for file in data_files(each)):
            raise InputError(f"{path} is the data itself; choose another --out or --name")
        if not overwrite:
            raise InputError(f"{path} exists; choose another --out, or pass --force to replace it")


def _model_of(text: str) -> Model:
    try:
        return Config.model_validate(parse_yaml(text.encode())[0]).models[0]
    except ValidationError as error:
        first = error.errors()[0]
        key = "".join(f"{part}: " for part in first["loc"][2:])
        raise InputError(f"these choices give no valid config: {key}{explain(first)}") from None


def _warnings(draft: Draft, parsed: InputTable) -> Iterator[str]:
    if not len(draft.split.rest) and parsed.table.height * parsed.table.width >= MAX_VALUES_READ:
        yield f"The guesses and the trial rest on the first {parsed.table.height:,} rows."
    if parsed.rejected:
        yield f"Some lines are not rows ({describe_rejected(parsed.rejected)}); {parsed.examples[0]}."
    if draft.timestamp and (undated := np.count_nonzero(draft.timestamp.micros == UNREAD)):
        yield f"Rows with no time in {draft.timestamp.column!r} are rejected; there are {undated:,}."
    if not draft.timestamp:
        yield "No column dates the rows, so windows count them in the file's order. --timestamp names one."
    left_out = {profile.name for profile, _ in draft.left_out}
    described = {name: f"{name!r} ({kind})" for name, kind in draft.personal.items()}
    if omitted := [text for name, text in described.items() if name in left_out]:
        yield (
            f"Left out, as they look personal: {', '.join(omitted)}. To watch one as `sensitive`, remove "
            "its # in the config; `daews serve` then needs DAEWS_SENSITIVE_KEY."
        )
    if asked_for := [text for name, text in described.items() if name not in left_out]:
        yield (
            f"Used as the flags ask, though they look personal: {', '.join(asked_for)}. The store and the "
            "pages will hold their values; docs/how-to/privacy.md says how to prevent that."
        )
