"""Finds the model that `--model` names in a config."""

from pathlib import Path

from daews.config.load import load_config
from daews.config.nearest import suggest
from daews.config.schema import Model
from daews.errors import InputError


def chosen_model(config: Path, name: str | None) -> Model:
    models = {each.name: each for each in load_config(config).models}
    if name is None and len(models) == 1:
        return next(iter(models.values()))
    if name not in models:
        cause = f"no model is named {name!r}" if name else "the config has several models"
        raise InputError(f"--model: {cause}; {suggest(name or '', models)}")
    return models[name]
