"""How a version's rows were read, and how much of them is of use under another config."""

from hashlib import sha256

from daews.config.schema import Model
from daews.ingest.batch import DEVICE, ID, TIME, VERSION, cohort_column, flaw_column, value_column
from daews.ingest.reference_file import Reference
from daews.ingest.validation import complete
from daews.ingest.values.sensitive import key_mark
from daews.references.versions import ReferenceVersion

_CLOCK = {"timestamp", "timestamp_format", "timezone"}


def columns_of(model: Model) -> dict[str, str]:
    """For each column of the model's batches, a hash of the settings that it is made with."""
    recipe, mark = model.model_dump_json(include={"recipe"}), key_mark(model)

    def made(name: str, settings: str = "") -> str:
        return sha256(f"{name} {settings} {recipe} {mark * (name in model.hidden)}".encode()).hexdigest()[:12]

    keys = {ID: model.id, DEVICE: model.device, VERSION: model.version}
    return {
        TIME: made("", model.model_dump_json(include=_CLOCK)),
        **{key: made(name) for key, name in keys.items() if name},
        **{cohort_column(name): made(name) for name in model.cohorts},
        **{
            value_column(name): made(name, each.model_dump_json(exclude_defaults=True))
            for name, each in model.ingested.items()
        },
    }


def reading_of(model: Model) -> str:
    """A hash of all the settings that turn rows into batches."""
    return sha256(str(sorted(columns_of(model).items())).encode()).hexdigest()[:16]


def stamp(model: Model) -> dict[str, object]:
    """The fields that tell how a version's rows were read."""
    return {"reading": reading_of(model), "columns": columns_of(model)}


def unfit(version: ReferenceVersion, model: Model) -> set[str]:
    """The columns of the model's batches that the version lacks, or read otherwise."""
    return {name for name, made in columns_of(model).items() if version.columns.get(name) != made}


def unscored(version: ReferenceVersion, model: Model) -> list[str]:
    """The watched columns of which the version says nothing."""
    lacking = unfit(version, model)
    return [name for name in model.columns if value_column(name) in lacking]


def is_of_use(version: ReferenceVersion, model: Model) -> bool:
    return not model.columns or len(unscored(version, model)) < len(model.columns)


def fitting(reference: Reference, version: ReferenceVersion, model: Model) -> Reference:
    """The version's rows with the model's columns, of which the unfit ones are empty. Times stay."""
    if version.reading == reading_of(model):
        return reference
    sound = {TIME, *columns_of(model).keys() - unfit(version, model)}
    sound |= {flaw_column(name) for name in model.ingested if value_column(name) in sound}
    rows = reference.batch.select(name for name in reference.batch.columns if name in sound)
    return Reference(complete(rows, model), reference.timed, [])
