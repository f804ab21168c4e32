"""A config as it was loaded, with the digests that tell it from another."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Self

from daews.config.digest import settings_digest
from daews.config.routing import SHADOW_LABEL
from daews.config.schema import Config, Model
from daews.errors import InputError
from daews.ingest.reference_file import reference_digest
from daews.ingest.values.sensitive import require_key
from daews.layers.interface import Layer, parent_of
from daews.layers.registry import layers_of
from daews.store.model_registry import RegisteredModel


@dataclass(frozen=True)
class LoadedConfig:
    config: Config
    sha256: str  # of the file
    models: Mapping[str, Model]
    layers: Mapping[str, Layer]  # by `<model>/<layer>`
    listings: Mapping[str, RegisteredModel]  # the registry's entries for the models and the layers
    references: Mapping[str, str]  # the hash of each model's reference file

    @classmethod
    def of(cls, config: Config, path: Path) -> Self:
        """Reads every reference file. Raises InputError."""
        require_key(config.models)
        models = {model.name: model for model in config.models}
        layers = {layer.model.name: layer for model in config.models for layer in layers_of(model)}
        try:
            digest = sha256(path.read_bytes()).hexdigest()
        except OSError as error:
            raise InputError(f"{path}: cannot be read: {error.strerror}") from None
        references = {name: reference_digest(model) for name, model in models.items()}
        listed = partial(RegisteredModel, file=str(path.absolute()), sha256=digest)
        listings = {
            name: listed(settings=settings_digest(each, references[name]), labels=_labels(each))
            for name, each in models.items()
        }
        listings |= {name: listed(settings=listings[parent_of(name)].settings) for name in layers}
        return cls(config, digest, models, layers, listings, references)

    def unchanged_since(self, older: "LoadedConfig") -> set[str]:
        """The models that need not be opened again."""
        return {
            name
            for name in self.models.keys() & older.models.keys()
            if self.listings[name].settings == older.listings[name].settings
            and self.models[name].reference == older.models[name].reference
        }


def _labels(model: Model) -> dict[str, str]:
    return model.labels | ({SHADOW_LABEL: "true"} if model.mode == "shadow" else {})
