"""Stores values as JSON documents, each with an explicit schema and a version.

A schema names no live class and has no defaults. Documents are checked against it when they are written and
when they are read, so a live field that is renamed or added is an error, and never a new format by accident.
To change a released schema, add a migration to its format; CONTRIBUTING.md lists the steps.

The formats that checkpoints hold are here. The others are in store/schema/documents.py.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, TypeVar, cast

import msgspec
from pydantic import TypeAdapter
from pydantic_core import from_json, to_json

from daews.checkpoint.errors import DamagedError, NewerStateError

_Live = TypeVar("_Live")
Migration = Callable[[Any], Any]

# A document starts with its version. Version 1 has no number.
_VERSION_KEY = re.compile(r'\{"schema_version":(\d+),')


class Document(msgspec.Struct, forbid_unknown_fields=True):
    """The schema of a JSON object. Times are ISO 8601 text, and the live class checks enumerations."""


@dataclass(frozen=True)
class DocumentFormat:
    """One kind of stored document."""

    name: str
    schema: Any
    migrations: tuple[Migration, ...] = ()  # Each takes the parsed JSON of one version to that of the next.
    repairable: bool = False  # The document is held in a part, which `daews repair` can remove.

    @property
    def version(self) -> int:
        return len(self.migrations) + 1

    def dump(self, value: object) -> str:
        """Raises TypeError rather than write a document that could not be read."""
        text = to_json(value).decode()
        try:
            self._check(from_json(text))
        except msgspec.ValidationError as error:
            raise TypeError(
                f"{type(value).__name__} does not fit the schema of the stored {self.name}: {error}; "
                "change the schema, and add a migration"
            ) from None
        return text if self.version == 1 else f'{{"schema_version":{self.version},{text[1:]}'

    def load(self, kind: type[_Live], stored: str | bytes) -> _Live:
        """Builds the live value. Raises UnreadableStateError."""
        fields = self.parse(stored)
        try:
            return cast(_Live, _adapter(cast(Any, kind)).validate_python(fields, extra="forbid"))
        except ValueError as error:
            raise self._misfit(error) from None

    def parse(self, stored: str | bytes) -> Any:
        """Gives the document as plain values of today's version. Raises UnreadableStateError."""
        text = stored.decode(errors="replace") if isinstance(stored, bytes) else stored
        numbered = _VERSION_KEY.match(text)
        version = int(numbered[1]) if numbered else 1
        if version > self.version:
            raise NewerStateError(self.name, version, self.version)
        try:
            fields = from_json(without_version(text))
            for migration in self.migrations[version - 1 :]:
                fields = migration(fields)
            self._check(fields)
        except (ValueError, KeyError, TypeError) as error:  # A migration meets a misfit before the check.
            raise self._misfit(error) from None
        return fields

    def _check(self, fields: object) -> None:
        msgspec.convert(fields, self.schema, str_keys=True)

    def _misfit(self, error: Exception) -> DamagedError:
        cause = f"the stored {self.name} does not fit its schema: {error}"
        return DamagedError(cause, repairable=self.repairable)


def without_version(stored: str) -> str:
    """The JSON that the live value gave when it was stored, byte for byte."""
    numbered = _VERSION_KEY.match(stored)
    return "{" + stored[numbered.end() :] if numbered else stored


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


class HistogramDocument(Document):
    kind: str
    labels: list[str]
    edges: list[float]
    reference: list[float]
    live: list[float]


class PeriodDocument(Document):
    start: str
    end: str
    windows: int
    timezone: str | None


class MeasurementDocument(Document):
    role: str
    cohorts: list[str]
    segment: str | None
    column: str | None
    period: PeriodDocument
    rows: int | None
    statistic: str
    subject: str | None
    bounds: list[float]
    value: float
    comparison: str | None
    expected: float | None
    deviation: float | None


class FindingDocument(Document):
    cohort: str
    feature: str | None
    signal: str
    text: str
    public_text: str | None
    score: float
    reference: str | None
    effect: float | None
    expected: float | None
    observed: float | None
    histogram: HistogramDocument | None
    measurements: list[MeasurementDocument]


class OutlookDocument(Document):
    probability: float
    classes: dict[str, float]
    uncertainty: float
    weights: str
    early: bool


class DetectorOutputDocument(Document):
    raw: float
    calibrated: float


class DeviationsDocument(Document):
    anchor: float
    local: float
    peers: float | None


class PersistenceDocument(Document):
    scores: list[float]
    threshold: float
    breaches: int
    required: int
    smoothed: float


class SignalEvidenceDocument(Document):
    cohort: str
    signal: str
    against: str
    detectors: dict[str, DetectorOutputDocument]
    deviations: DeviationsDocument
    persistence: PersistenceDocument
    agreement: float
    uncertainty: float


class EvidenceDocument(Document):
    format: int
    level: int
    reference_version: int | None
    config_hash: str
    model_version: str | None
    calibration: str
    usable: float
    uncertainty: float | None
    agreement: float | None
    signals: list[SignalEvidenceDocument]
    rows: list[dict[str, str | float | None]]


class ImpactDocument(Document):
    verdict: str
    basis: str | None
    measure: str | None
    cohort: str | None
    loss: float | None
    reference_loss: float | None
    importance: dict[str, float]


class EpisodeDocument(Document):
    id: str
    model: str
    kind: str
    level: int
    diagnosis: str
    layers: list[str]
    cohorts: list[str]
    features: list[str]
    raised_at: str
    resolved_at: str | None
    resolution: str | None
    since: str
    summary: str
    public_summary: str | None
    public_cohorts: list[str]
    next_step: str
    onset: str | None
    confidence: float | None
    outlook: OutlookDocument | None
    evidence: list[FindingDocument]
    record: EvidenceDocument | None
    firing: list[tuple[str, str | None]]
    fired_because: str | None
    impact: ImpactDocument
    impact_when_fired: str
    segment: list[str] | None


class CurrentReadingDocument(Document):
    as_of: str
    state: str
    level: int
    cohorts: list[str]
    features: list[str]
    size: float | None
    unit: str | None
    summary: str
    findings: list[FindingDocument]


def _add_public_wording(episode: dict[str, Any]) -> dict[str, Any]:
    """Version 1 had no wording for readers without a token, so they are shown none of its text."""
    findings = [{"public_text": None} | finding for finding in episode["evidence"]]
    return {"public_summary": None, "public_cohorts": []} | episode | {"evidence": findings}


def _add_firing(episode: dict[str, Any]) -> dict[str, Any]:
    """In version 1, an episode of level 2 or more fired for as long as it was open, and had no impact."""
    fired = episode["level"] >= 2
    unmeasured = dict.fromkeys(("basis", "measure", "cohort", "loss", "reference_loss"))
    return episode | {
        "firing": [[episode["raised_at"], episode["resolved_at"]]] if fired else [],
        "fired_because": "raised" if fired else None,
        "impact": {"verdict": "unknown", **unmeasured, "importance": {}},
        "impact_when_fired": "unknown",
        "segment": None,
    }


def _episode_to_version_2(episode: dict[str, Any]) -> dict[str, Any]:
    return _add_firing(_add_public_wording(episode))


def _episode_to_version_3(episode: dict[str, Any]) -> dict[str, Any]:
    """Version 2 kept a finding's words, but not what its figures were measured on."""
    return episode | {"evidence": [finding | {"measurements": []} for finding in episode["evidence"]]}


EPISODE = DocumentFormat(
    "episode", EpisodeDocument, migrations=(_episode_to_version_2, _episode_to_version_3)
)
OPEN_EPISODE = replace(EPISODE, repairable=True)  # as a checkpoint holds it
CURRENT_READING = DocumentFormat("current reading", CurrentReadingDocument, repairable=True)
