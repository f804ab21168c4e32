"""Runs `daews init`: it reads the data, and writes the config and, if asked, the two parts of the data."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import ValidationError

from daews.config.durations import parse_duration, parse_window
from daews.config.load import explain
from daews.config.schema import Config, Model
from daews.config.yaml_text import parse_yaml
from daews.config_inference.config_text import config_text
from daews.config_inference.draft import Draft, draft_model
from daews.config_inference.overrides import Overrides
from daews.config_inference.reference_check import fit_warnings
from daews.config_inference.reference_split import part_suffix, reference_rows, write_part
from daews.config_inference.timestamp import find_timestamp
from daews.config_inference.tuning import LEAST_ROWS
from daews.errors import InputError
from daews.ingest.formats.files import read_rows
from daews.ingest.input_table import InputTable, describe_rejected


@dataclass(frozen=True)
class Project:
    """What `daews init` has written."""

    draft: Draft
    reference: Path
    reference_rows: int
    rest: Path | None  # The file of the rows after the reference, if the data was split.
    rest_rows: int
    warnings: list[str]


def create_project(data: Path, out: Path, overrides: Overrides, overwrite: bool) -> Project:
    """Writes the config to `out`. It writes nothing unless all flags and the config are valid."""
    name = overrides.name or _model_name(data)
    overrides = replace(overrides, timestamp_format=_check_flags(name, overrides).timestamp_format)
    _check_targets([out], data, overwrite)
    parsed = read_rows(data)
    timestamp = find_timestamp(parsed, overrides)
    is_reference = reference_rows(parsed.table.height, timestamp, overrides.reference_until)
    size = parse_window(overrides.window) if overrides.window else None
    draft = draft_model(parsed, is_reference, timestamp, size, overrides)
    if not draft.features and not draft.prediction:
        reasons = "".join(f"\n  {profile.name!r}: {reason}" for profile, reason in draft.left_out[:10])
        raise InputError(f"{data}: no column is fit to watch; name some with --feature{reasons}")
    reference, rest = data, None
    if overrides.reference_until:
        reference = out.parent / f"{name}-reference{part_suffix(parsed)}"
        rest = out.parent / f"{name}-rest{part_suffix(parsed)}"
        _check_targets([reference, rest], data, overwrite)
    text = config_text(draft, name, _relative_to_config(out, reference), overrides.false_alert_every)
    _check_config(text)
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        if rest:
            write_part(parsed, is_reference, reference)
            write_part(parsed, ~is_reference, rest)
        out.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {error.filename or out}: {error.strerror or error}") from None
    used = int(is_reference.sum())
    return Project(draft, reference, used, rest, len(is_reference) - used, list(_warnings(draft, parsed)))


def _model_name(data: Path) -> str:
    stem = data.name.split(".")[0]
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


def _check_targets(paths: list[Path], data: Path, overwrite: bool) -> None:
    for path in filter(Path.exists, paths):
        if path.is_dir():
            raise InputError(f"{path} is a folder; name a file, such as {path / 'daews.yaml'}")
        if data.exists() and path.samefile(data):
            raise InputError(f"{path} is the data itself; choose another --out or --name")
        if not overwrite:
            raise InputError(f"{path} exists; choose another --out, or pass --force to replace it")


def _check_config(text: str) -> None:
    try:
        Config.model_validate(parse_yaml(text.encode())[0])
    except ValidationError as error:
        first = error.errors()[0]
        key = "".join(f"{part}: " for part in first["loc"][2:])
        raise InputError(f"these choices give no valid config: {key}{explain(first)}") from None


def _relative_to_config(config: Path, path: Path) -> str:
    folder, target = config.absolute().parent.resolve(), path.resolve()
    return (target.relative_to(folder) if target.is_relative_to(folder) else target).as_posix()


def _warnings(draft: Draft, parsed: InputTable) -> Iterator[str]:
    if parsed.rejected:
        yield f"Some lines are not rows ({describe_rejected(parsed.rejected)}); {parsed.examples[0]}."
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
            "pages will hold their values; docs/privacy.md says how to prevent that."
        )
    yield from fit_warnings(draft.fit, LEAST_ROWS)
