"""Exports a network as an ONNX file of weights, and restores a network from such a file."""

import json
import logging
import warnings

import torch

from daews.encoders.inputs import INPUTS, LONG
from daews.encoders.weights import CARD, ModelCard, Weights
from daews.offline.training.fitting import new_network
from daews.offline.training.network import Network, NetworkDesign

_STATE = "daews.state"  # the export rearranges the parameters, so the file also has them as PyTorch does


def onnx_content(
    network: torch.nn.Module, inputs: int, outputs: list[str], metadata: dict[str, str]
) -> bytes:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # the exporter warns of PyTorch's own internals
        program = torch.onnx.export(
            network.eval(),
            (torch.zeros(3, LONG, inputs),),
            input_names=["horizons"],
            output_names=outputs,
            dynamic_shapes=({0: torch.export.Dim("samples")},),
            verbose=False,
        )
    model = program.model_proto
    graph = model.graph
    for each in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        del each.metadata_props[:]  # stack traces, with the paths of the machine that trained it
    for key, value in metadata.items():
        model.metadata_props.add(key=key, value=value)
    return bytes(model.SerializeToString())


def export(network: Network, card: ModelCard) -> Weights:
    state = {name: each.flatten().tolist() for name, each in network.state_dict().items()}
    metadata = {CARD: card.model_dump_json(), _STATE: json.dumps(state, separators=(",", ":"))}
    return Weights(onnx_content(network, len(INPUTS), ["odds", "logits"], metadata))


def restore(weights: Weights) -> Network:
    network, state = new_network(NetworkDesign(), 0), json.loads(weights.metadata[_STATE])
    network.load_state_dict(
        {name: torch.tensor(state[name]).reshape(each.shape) for name, each in network.state_dict().items()}
    )
    network.eval()
    return network
