"""Loads and runs ONNX Runtime on the files of encoders. No other statistical module does any I/O."""

import os
from hashlib import sha256
from importlib.resources import files
from typing import TYPE_CHECKING

from daews.arrays import Floats

if TYPE_CHECKING:
    from onnxruntime import InferenceSession, SessionOptions

SAMPLES_AT_ONCE = 128  # bounds the memory of one run of a network
_FATAL_ERRORS_ONLY = 4


def read_packaged_file(name: str) -> bytes:
    return files("daews.encoders").joinpath(name).read_bytes()


def digest_of(content: bytes) -> str:
    return sha256(content).hexdigest()[:16]


def load_runtime() -> "SessionOptions":
    """Imports ONNX Runtime, and returns the options for a session with one thread and little memory."""
    # The official builds report to Microsoft unless this is set before they load.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    options.log_severity_level = _FATAL_ERRORS_ONLY
    return options


def open_session(content: bytes, options: "SessionOptions") -> "InferenceSession":
    """The options come from `load_runtime`, which has switched the telemetry off."""
    import onnxruntime

    return onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])


def run(session: "InferenceSession", horizons: Floats) -> list[Floats]:
    """Returns a network's outputs. `horizons` is [sample, step, input]."""
    # ONNX Runtime computes a single sample with another kernel, whose last digits differ.
    batch = horizons.repeat(2, axis=0) if len(horizons) == 1 else horizons
    return [output[: len(horizons)] for output in session.run(None, {"horizons": batch})]
