"""Loads ONNX Runtime and the shipped file of encoders. No other statistical module does any I/O."""

import os
from importlib.resources import files
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from onnxruntime import InferenceSession, SessionOptions

_FATAL_ERRORS_ONLY = 4


def read_packaged_file(name: str) -> bytes:
    return files("daews.encoders").joinpath(name).read_bytes()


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
