"""Network designs that the ablations try, and that daews does not ship."""

import torch
from torch import Tensor, nn

from daews.encoders.inputs import LONG
from daews.offline.training.network import Attention, NetworkDesign, Recurrent
from daews.offline.training.tuning import WIDTH


class Convolution(nn.Module):
    """A dilated causal convolution, worked out only where the newest output needs it."""

    def __init__(self) -> None:
        super().__init__()
        self.kernels = (3, 4, LONG // 12)
        self.layers = nn.ModuleList(nn.Linear(kernel * WIDTH, WIDTH) for kernel in self.kernels)

    def forward(self, steps: Tensor) -> Tensor:
        for kernel, layer in zip(self.kernels, self.layers, strict=True):
            spans = steps.reshape(len(steps), -1, kernel * WIDTH)
            steps = spans[..., -WIDTH:] + layer(spans).relu()
        return steps[:, 0]


class StateSpace(nn.Module):
    """A linear system with a diagonal transition: damped oscillators of learned decay and frequency."""

    def __init__(self) -> None:
        super().__init__()
        self.log_decay = nn.Parameter(torch.linspace(-4, 0.5, WIDTH))
        self.frequency = nn.Parameter(0.2 * torch.rand(WIDTH))
        self.out = nn.Linear(2 * WIDTH, WIDTH)

    def forward(self, steps: Tensor) -> Tensor:
        age, decay = torch.arange(LONG - 1.0, -1, -1)[:, None], self.log_decay.exp()
        faded = -torch.expm1(-decay) * torch.exp(-decay * age)
        waves = (torch.cos(self.frequency * age), torch.sin(self.frequency * age))
        return self.out(torch.cat([(steps * (faded * wave)).sum(1) for wave in waves], -1))


_OF_DETECTORS = ("detectors", "detectors of references", "agreement")
DESIGNS = {
    "GRU only": NetworkDesign((Recurrent,), _OF_DETECTORS),
    "Transformer only": NetworkDesign((Attention,), _OF_DETECTORS),
    "GRU and Transformer, no statistical signals": NetworkDesign(without=_OF_DETECTORS),
    "statistical signals with GRU": NetworkDesign((Recurrent,)),
    "statistical signals with Transformer": NetworkDesign((Attention,)),
    "without dual references": NetworkDesign(without=("references", "detectors of references")),
    "without detector agreement": NetworkDesign(without=("agreement",)),
    "temporal convolution": NetworkDesign((Convolution,)),
    "linear state-space model": NetworkDesign((StateSpace,)),
}
