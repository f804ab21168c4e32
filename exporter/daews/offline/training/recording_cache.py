"""Keeps recordings in a folder as MessagePack, so that a later run need not replay their streams."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from daews.errors import InputError
from daews.offline.scenarios.events import Event
from daews.offline.training.recordings import Recording


def cached(folder: Path | None, key: str, make: Callable[[], Recording]) -> Recording:
    """Returns the recording that the folder holds under the key, after making it if there is none."""
    if folder is None:
        return make()
    path = folder / f"{key}.msgpack"
    if path.exists():
        try:
            return msgspec.msgpack.decode(path.read_bytes(), type=Recording, dec_hook=_decode)
        except (msgspec.DecodeError, EOFError) as error:
            raise InputError(f"{path} is damaged, or is from another version ({error}); delete it") from None
    recording = make()
    folder.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".part")
    draft.write_bytes(msgspec.msgpack.encode(recording, enc_hook=_encode))
    draft.replace(path)
    return recording


def _encode(value: Any) -> object:
    if isinstance(value, Event):
        return value.model_dump_json()
    if isinstance(value, np.generic):
        return value.item()
    file = io.BytesIO()
    np.save(file, value, allow_pickle=False)
    return file.getvalue()


def _decode(wanted: type, value: Any) -> object:
    if wanted is Event:
        return Event.model_validate_json(value)
    return np.load(io.BytesIO(value), allow_pickle=False)
