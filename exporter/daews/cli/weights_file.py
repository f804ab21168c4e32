"""Prepares for and writes the file of weights that `daews train` and `daews encoders pretrain` make."""

from importlib.util import find_spec
from pathlib import Path

from daews.cli.console import say
from daews.encoders.harm.weights import HarmWeights
from daews.encoders.weights import Weights
from daews.errors import InputError
from daews.report.write import prepare_folder, writing


def prepare_training(folder: Path) -> None:
    """Checks for PyTorch and makes the output folder, so that neither fails after the long work."""
    if not all(map(find_spec, ("torch", "onnx", "onnxscript"))):
        raise InputError("training needs PyTorch; install it with `pip install 'daews[train]'`")
    prepare_folder(folder)


def write_weights(weights: Weights | HarmWeights, out: Path) -> None:
    with writing(out):
        out.write_bytes(weights.content)
    say(f"Wrote {out}, with the digest {weights.digest}.")
