"""Defines the network of the forecast of harm in PyTorch. The sidecar runs only its ONNX export."""

import torch
from torch import Tensor, nn

from daews.encoders.harm.inputs import GROUPS, INPUTS
from daews.offline.training.network import Attention, Recurrent
from daews.offline.training.tuning import WIDTH


class HarmNetwork(nn.Module):
    """Maps inputs [sample, day, input] to the log odds of harm. It must not see the groups `without`."""

    def __init__(self, without: tuple[str, ...] = ()) -> None:
        super().__init__()
        hidden = {name for group in without for name in GROUPS[group]}
        self.register_buffer("shown", torch.tensor([float(name not in hidden) for name in INPUTS]))
        self.embed = nn.Linear(len(INPUTS), WIDTH, bias=False)  # so that a day without windows stays zero
        self.encoders = nn.ModuleList([Recurrent(), Attention()])
        self.fusion = nn.Sequential(nn.Linear(2 * WIDTH + len(INPUTS), WIDTH), nn.ReLU(), nn.Linear(WIDTH, 1))

    def forward(self, horizons: Tensor) -> Tensor:
        steps = horizons @ (self.embed.weight * self.shown).T
        states = [encoder(steps) for encoder in self.encoders]
        return self.fusion(torch.cat([*states, horizons[:, -1] * self.shown], -1))[:, 0]
