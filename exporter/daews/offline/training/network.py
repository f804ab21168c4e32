"""Defines the network in PyTorch. The sidecar runs only its ONNX export."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from daews.encoders.classes import CLASSES
from daews.encoders.inputs import GROUPS, INPUTS, LONG, SHORT
from daews.offline.training.tuning import ATTENTION_HEADS, FUSED_WIDTH, PATCH_WINDOWS, POSITION_SCALE, WIDTH


class Recurrent(nn.Module):
    """A GRU over the most recent windows."""

    def __init__(self) -> None:
        super().__init__()
        self.gru = nn.GRU(WIDTH, WIDTH, batch_first=True)

    def forward(self, steps: Tensor) -> Tensor:
        return self.gru(steps[:, -SHORT:])[1][0]


class Attention(nn.Module):
    """One Transformer block over patches of windows. Only the newest patch's output is needed."""

    def __init__(self) -> None:
        super().__init__()
        self.patch = nn.Linear(PATCH_WINDOWS * WIDTH, WIDTH)
        # The position embeddings. Files of weights hold every parameter under its attribute's name.
        self.places = nn.Parameter(POSITION_SCALE * torch.randn(LONG // PATCH_WINDOWS, WIDTH))
        self.query, self.key, self.value, self.out = (nn.Linear(WIDTH, WIDTH) for _ in range(4))
        self.feed = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 2 * WIDTH), nn.ReLU(), nn.Linear(2 * WIDTH, WIDTH)
        )

    def forward(self, steps: Tensor) -> Tensor:
        patches, size = LONG // PATCH_WINDOWS, WIDTH // ATTENTION_HEADS
        tokens = self.patch(steps.reshape(-1, patches, PATCH_WINDOWS * WIDTH)) + self.places
        newest = tokens[:, -1]
        keys, values = (
            each(tokens).reshape(-1, patches, ATTENTION_HEADS, size) for each in (self.key, self.value)
        )
        query = self.query(newest).reshape(-1, 1, ATTENTION_HEADS, size)
        weights = ((keys * query).sum(-1, keepdim=True) / size**0.5).softmax(1)
        newest = newest + self.out((weights * values).sum(1).reshape(-1, WIDTH))
        return newest + self.feed(newest)


@dataclass(frozen=True)
class NetworkDesign:
    """The parts of a network. The defaults are the shipped design; benchmarks/ablations tries others."""

    encoders: tuple[type[nn.Module], ...] = (Recurrent, Attention)
    without: tuple[str, ...] = ()  # the groups of inputs that the network must not see


class Network(nn.Module):
    """Maps inputs [sample, step, input] to the log odds of a warning and the logits of the classes."""

    def __init__(self, design: NetworkDesign) -> None:
        super().__init__()
        hidden = {name for group in design.without for name in GROUPS[group]}
        self.register_buffer("shown", torch.tensor([float(name not in hidden) for name in INPUTS]))
        # Platt's slope and offset of the warning, and the inverse temperature of the classes.
        self.register_buffer("calibration", torch.tensor([1.0, 0.0, 1.0]))
        self.embed = nn.Linear(len(INPUTS), WIDTH, bias=False)  # so that padding stays zero
        self.encoders = nn.ModuleList(encoder() for encoder in design.encoders)
        self.fusion = nn.Sequential(
            nn.Linear(len(design.encoders) * WIDTH + len(INPUTS), FUSED_WIDTH),
            nn.ReLU(),
            nn.Linear(FUSED_WIDTH, FUSED_WIDTH),
            nn.ReLU(),
            nn.Linear(FUSED_WIDTH, 1 + len(CLASSES)),
        )

    def forward(self, horizons: Tensor) -> tuple[Tensor, Tensor]:
        steps = horizons @ (self.embed.weight * self.shown).T
        states = [encoder(steps) for encoder in self.encoders]
        odds = self.fusion(torch.cat([*states, horizons[:, -1] * self.shown], -1))
        slope, offset, sharpness = self.calibration
        return slope * odds[:, 0] + offset, sharpness * odds[:, 1:]
