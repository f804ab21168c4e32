"""The network. It is written here only; the sidecar runs its export."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from daews.encoders.classes import CLASSES
from daews.encoders.inputs import GROUPS, INPUTS, LONG, SHORT

Encoder = Literal["gru", "transformer", "convolution", "state space"]
_WIDTH, _FUSED, _HEADS, _PATCH = 16, 48, 2, 4


@dataclass(frozen=True)
class NetworkDesign:
    encoders: tuple[Encoder, ...] = ("gru", "transformer")
    without: tuple[str, ...] = ()  # groups of inputs


class Recurrent(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gru = nn.GRU(_WIDTH, _WIDTH, batch_first=True)

    def forward(self, steps: Tensor) -> Tensor:
        return self.gru(steps[:, -SHORT:])[1][0]


class Attention(nn.Module):
    """One Transformer block over patches of windows. Only the newest patch's output is needed."""

    def __init__(self) -> None:
        super().__init__()
        self.patch = nn.Linear(_PATCH * _WIDTH, _WIDTH)
        self.places = nn.Parameter(0.3 * torch.randn(LONG // _PATCH, _WIDTH))
        self.query, self.key, self.value, self.out = (nn.Linear(_WIDTH, _WIDTH) for _ in range(4))
        self.feed = nn.Sequential(
            nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, 2 * _WIDTH), nn.ReLU(), nn.Linear(2 * _WIDTH, _WIDTH)
        )

    def forward(self, steps: Tensor) -> Tensor:
        patches, size = LONG // _PATCH, _WIDTH // _HEADS
        tokens = self.patch(steps.reshape(-1, patches, _PATCH * _WIDTH)) + self.places
        newest = tokens[:, -1]
        keys, values = (each(tokens).reshape(-1, patches, _HEADS, size) for each in (self.key, self.value))
        query = self.query(newest).reshape(-1, 1, _HEADS, size)
        weights = ((keys * query).sum(-1, keepdim=True) / size**0.5).softmax(1)
        newest = newest + self.out((weights * values).sum(1).reshape(-1, _WIDTH))
        return newest + self.feed(newest)


class Convolution(nn.Module):
    """A dilated causal convolution, worked out only where the newest output needs it."""

    def __init__(self) -> None:
        super().__init__()
        self.kernels = (3, 4, LONG // 12)
        self.layers = nn.ModuleList(nn.Linear(kernel * _WIDTH, _WIDTH) for kernel in self.kernels)

    def forward(self, steps: Tensor) -> Tensor:
        for kernel, layer in zip(self.kernels, self.layers, strict=True):
            spans = steps.reshape(len(steps), -1, kernel * _WIDTH)
            steps = spans[..., -_WIDTH:] + layer(spans).relu()
        return steps[:, 0]


class StateSpace(nn.Module):
    """A linear system with a diagonal transition: damped oscillators of learned decay and frequency."""

    def __init__(self) -> None:
        super().__init__()
        self.log_decay = nn.Parameter(torch.linspace(-4, 0.5, _WIDTH))
        self.frequency = nn.Parameter(0.2 * torch.rand(_WIDTH))
        self.out = nn.Linear(2 * _WIDTH, _WIDTH)

    def forward(self, steps: Tensor) -> Tensor:
        age, decay = torch.arange(LONG - 1.0, -1, -1)[:, None], self.log_decay.exp()
        faded = -torch.expm1(-decay) * torch.exp(-decay * age)
        waves = (torch.cos(self.frequency * age), torch.sin(self.frequency * age))
        return self.out(torch.cat([(steps * (faded * wave)).sum(1) for wave in waves], -1))


_ENCODERS = {
    "gru": Recurrent,
    "transformer": Attention,
    "convolution": Convolution,
    "state space": StateSpace,
}


class Network(nn.Module):
    """From [sample, step, input] to the log odds of a warning, and those of the classes."""

    def __init__(self, design: NetworkDesign) -> None:
        super().__init__()
        hidden = {name for group in design.without for name in GROUPS[group]}
        self.register_buffer("shown", torch.tensor([float(name not in hidden) for name in INPUTS]))
        # Platt's slope and offset of the warning, and the inverse temperature of the classes.
        self.register_buffer("calibration", torch.tensor([1.0, 0.0, 1.0]))
        self.embed = nn.Linear(len(INPUTS), _WIDTH, bias=False)  # so that padding stays zero
        self.encoders = nn.ModuleList(_ENCODERS[name]() for name in design.encoders)
        self.fusion = nn.Sequential(
            nn.Linear(len(design.encoders) * _WIDTH + len(INPUTS), _FUSED),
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
