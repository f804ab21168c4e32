"""The network. It is written here only; the sidecar runs its export."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from daews.encoders.classes import CLASSES
from daews.encoders.inputs import GROUPS, INPUTS, LONG, SHORT

WIDTH, _FUSED, _HEADS, _PATCH = 16, 48, 2, 4


class Recurrent(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gru = nn.GRU(WIDTH, WIDTH, batch_first=True)

    def forward(self, steps: Tensor) -> Tensor:
        return self.gru(steps[:, -SHORT:])[1][0]


class Attention(nn.Module):
    """One Transformer block over patches of windows. Only the newest patch's output is needed."""

    def __init__(self) -> None:
        super().__init__()
        self.patch = nn.Linear(_PATCH * WIDTH, WIDTH)
        self.places = nn.Parameter(0.3 * torch.randn(LONG // _PATCH, WIDTH))
        self.query, self.key, self.value, self.out = (nn.Linear(WIDTH, WIDTH) for _ in range(4))
        self.feed = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 2 * WIDTH), nn.ReLU(), nn.Linear(2 * WIDTH, WIDTH)
        )

    def forward(self, steps: Tensor) -> Tensor:
        patches, size = LONG // _PATCH, WIDTH // _HEADS
        tokens = self.patch(steps.reshape(-1, patches, _PATCH * WIDTH)) + self.places
        newest = tokens[:, -1]
        keys, values = (each(tokens).reshape(-1, patches, _HEADS, size) for each in (self.key, self.value))
        query = self.query(newest).reshape(-1, 1, _HEADS, size)
        weights = ((keys * query).sum(-1, keepdim=True) / size**0.5).softmax(1)
        newest = newest + self.out((weights * values).sum(1).reshape(-1, WIDTH))
        return newest + self.feed(newest)


@dataclass(frozen=True)
class NetworkDesign:
    """The parts of a network. The defaults are the shipped design; benchmarks/ablations tries others."""

    encoders: tuple[type[nn.Module], ...] = (Recurrent, Attention)
    without: tuple[str, ...] = ()  # the groups of inputs that the network must not see


class Network(nn.Module):
    """From [sample, step, input] to the log odds of a warning, and those of the classes."""

    def __init__(self, design: NetworkDesign) -> None:
        super().__init__()
        hidden = {name for group in design.without for name in GROUPS[group]}
        self.register_buffer("shown", torch.tensor([float(name not in hidden) for name in INPUTS]))
        # Platt's slope and offset of the warning, and the inverse temperature of the classes.
        self.register_buffer("calibration", torch.tensor([1.0, 0.0, 1.0]))
        self.embed = nn.Linear(len(INPUTS), WIDTH, bias=False)  # so that padding stays zero
        self.encoders = nn.ModuleList(encoder() for encoder in design.encoders)
        self.fusion = nn.Sequential(
            nn.Linear(len(design.encoders) * WIDTH + len(INPUTS), _FUSED),
            nn.ReLU(),
            nn.Linear(_FUSED, _FUSED),
            nn.ReLU(),
            nn.Linear(_FUSED, 1 + len(CLASSES)),
        )

    def forward(self, horizons: Tensor) -> tuple[Tensor, Tensor]:
        steps = horizons @ (self.embed.weight * self.shown).T
        states = [encoder(steps) for encoder in self.encoders]
        odds = self.fusion(torch.cat([*states, horizons[:, -1] * self.shown], -1))
        slope, offset, sharpness = self.calibration
        return slope * odds[:, 0] + offset, sharpness * odds[:, 1:]
