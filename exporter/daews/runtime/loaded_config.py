"""A config as it was loaded, with what tells it from another."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Self

from daews.config.routing import SHADOW_LABEL
from daews.config.schema import Config, Model
from daews.errors import InputError
from daews.ingest.reference_file import reference_digest
from daews.ingest.values.sensitive import require_key
from daews.layers.interface import Layer, parent_of
from daews.layers.registry import layers_of
from daews.store.model_registry import RegisteredModel

_NOT_THE_CLOSERS = {"labels", "mode", "reference"}


@dataclass(frozen=True)
class LoadedConfig:
    config: Config
    sha256: str  # of the file
    models: Mapping[str, Model]
    streams: Mapping[str, Layer]  # by their own names
    listings: Mapping[str, RegisteredModel]  # of both
    references: Mapping[str, str]  # the hash of each model's file

    @classmethod
    def of(cls, config: Config, path: Path) -> Self:
        """Reads every reference file. Raises InputError."""
        require_key(config.models)
        models = {model.name: model for model in config.models}
        streams = {stream.model.name: stream for model in config.models for stream in layers_of(model)}
        try:
            digest = sha256(path.read_bytes()).hexdigest()
        except OSError as error:
            raise InputError(f"{path}: cannot be read: {error.strerror}") from None
        references = {name: reference_digest(model) for name, model in models.items()}
        listed = partial(RegisteredModel, file=str(path.absolute()), sha256=digest)
        listings = {
            name: listed(settings=_settings(each, references[name]), labels=_labels(each))
            for name, each in models.items()
        }
        listings |= {name: listed(settings=listings[parent_of(name)].settings) for name in streams}
        return cls(config, digest, models, streams, listings, references)

    def unchanged_since(self, older: "LoadedConfig") -> set[str]:
        """The models that need not be opened again."""
        return {
            name
            for name in self.models.keys() & older.models.keys()
            if self.listings[name].settings == older.listings[name].settings
            and self.models[name].reference == older.models[name].reference
        }


def _settings(model: Model, reference: str) -> str:
    # Not the model's JSON, which leaves out the settings that are no part of a baseline.
    settings = [getattr(model, key) for key in Model.model_fields if key not in _NOT_THE_CLOSERS]
    return sha256(f"{settings!r} {reference}".encode()).hexdigest()[:16]


def _labels(model: Model) -> dict[str, str]:
    return model.labels | ({SHADOW_LABEL: "true"} if model.mode == "shadow" else {})
