"""Records how a version's rows were read, and finds which of its columns another config can use.

Versions hold these hashes, so what they evaluate to must not change.
"""

from hashlib import sha256

from daews.config.schema import Model
from daews.ingest.batch import DEVICE, ID, TIME, VERSION, cohort_column, flaw_column, value_column
from daews.ingest.reference_file import Reference
from daews.ingest.validation import add_missing_columns
from daews.ingest.values.sensitive import key_fingerprint
from daews.references.versions import ReferenceVersion

_TIME_KEYS = {"timestamp", "timestamp_format", "timezone"}


def columns_of(model: Model) -> dict[str, str]:
    """Gives, for each column of the model's batches, a hash of the settings that it is made with."""
    recipe = model.model_dump_json(include={"recipe"})
    sensitive_key = key_fingerprint(model)

    def digest(name: str, settings: str = "") -> str:
        key = sensitive_key if name in model.hidden else ""
        return sha256(f"{name} {settings} {recipe} {key}".encode()).hexdigest()[:12]

    keys = {ID: model.id, DEVICE: model.device, VERSION: model.version}
    return {
        TIME: digest("", model.model_dump_json(include=_TIME_KEYS)),
        **{key: digest(name) for key, name in keys.items() if name},
        **{cohort_column(name): digest(name) for name in model.cohorts},
        **{
            value_column(name): digest(name, feature.model_dump_json(exclude_defaults=True))
            for name, feature in model.ingested.items()
        },
    }


def reading_digest(model: Model) -> str:
    """Gives one hash of all the settings that turn rows into batches."""
    return sha256(str(sorted(columns_of(model).items())).encode()).hexdigest()[:16]


def reading_fields(model: Model) -> dict[str, object]:
    """Gives the fields that record how a version's rows were read."""
    return {"reading": reading_digest(model), "columns": columns_of(model)}


def incompatible_columns(version: ReferenceVersion, model: Model) -> set[str]:
    """Gives the columns of the model's batches that the version lacks, or read otherwise."""
    return {name for name, digest in columns_of(model).items() if version.columns.get(name) != digest}


def unscored(version: ReferenceVersion, model: Model) -> list[str]:
    """Gives the watched columns of which the version says nothing."""
    lacking = incompatible_columns(version, model)
    return [name for name in model.columns if value_column(name) in lacking]


def covers_a_column(version: ReferenceVersion, model: Model) -> bool:
    """Whether the version covers at least one watched column."""
    return not model.columns or len(unscored(version, model)) < len(model.columns)


def with_model_columns(reference: Reference, version: ReferenceVersion, model: Model) -> Reference:
    """Gives the version's rows with the model's columns. Incompatible ones are empty, except the times."""
    if version.reading == reading_digest(model):
        return reference
    usable = {TIME, *columns_of(model).keys() - incompatible_columns(version, model)}
    usable |= {flaw_column(name) for name in model.ingested if value_column(name) in usable}
    rows = reference.batch.select(name for name in reference.batch.columns if name in usable)
    return Reference(add_missing_columns(rows, model), reference.timed, [])
