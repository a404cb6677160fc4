"""An encoder's linear layers in int8, for prediction on a CPU.

Each output of a weight has a scale, and each token gets its own as it arrives. So no data is needed to calibrate it,
and a token's result does not depend on its batch.

    T  tokens     I  inputs     O  outputs
"""

import torch
from torch import Tensor, nn

from zoo.models.encoder import Encoder

ROUNDER = 1.5 * 2**23  # added to a small float, it leaves the nearest integer in the lowest bits
PROBE = 128  # tokens


def _integers(x: Tensor, scale: Tensor, zero: Tensor) -> Tensor:
    """round(x / scale) + zero, in two passes over x."""
    return torch.addcmul(zero + ROUNDER, x, scale.reciprocal()).view(torch.int32).to(torch.int8)


def _symmetric(x: Tensor) -> tuple[Tensor, Tensor]:
    """Integers [T, I] and scales [T, 1], whose product is near x."""
    scale = torch.maximum(x.amax(dim=1, keepdim=True), -x.amin(dim=1, keepdim=True)).clamp_(min=1e-20) / 127
    return _integers(x, scale, x.new_zeros(())), scale


class Int8Linear(nn.Module):
    """With a `sample` of inputs, each channel is first centred, and half of its spread is moved into the weight.

    A few channels of a layer norm's output are tens of times the rest (SmoothQuant: Xiao et al., 2023). A `lopsided`
    input, such as GELU's, is spread over all 256 integers, with a zero of its own for each token.
    """

    def __init__(self, linear: nn.Linear, sample: Tensor | None = None, lopsided: bool = False):
        super().__init__()
        weight, self.bias, self.smoothing = linear.weight.detach(), linear.bias.detach(), None
        if sample is not None:
            spread, mean = torch.std_mean(sample, dim=0)
            moved = (spread.clamp(min=1e-3) / weight.norm(dim=0).clamp(min=1e-3)).sqrt()  # [I]
            weight, self.bias, self.smoothing = weight * moved, self.bias + weight @ mean, (-mean / moved, 1 / moved)
        self.weight, scale = _symmetric(weight)  # [O, I]
        self.scale, self.totals = scale.flatten(), self.weight.sum(dim=1).float() if lopsided else None  # [O]

    def forward(self, x: Tensor) -> Tensor:
        x = torch.addcmul(self.smoothing[0], x, self.smoothing[1]) if self.smoothing else x.float()
        if self.totals is None:
            integers, scale = _symmetric(x)
        else:
            low, high = x.amin(dim=1, keepdim=True).clamp_(max=0), x.amax(dim=1, keepdim=True).clamp_(min=0)
            scale = (high - low).clamp_(min=1e-20) / 254
            integers = _integers(x, scale, zero := (-low / scale).ceil_() - 128)
        sums = torch._int_mm(integers, self.weight.T)
        y = sums.view(torch.float32).copy_(sums)  # in place from here: fresh memory costs more than the arithmetic
        if self.totals is not None:
            y.addcmul_(zero, self.totals, value=-1)
        return torch.addcmul(self.bias, y.mul_(scale), self.scale, out=y)


@torch.no_grad()
def quantise(encoder: Encoder) -> None:
    """The outlying channels are the same for any text, so a fixed string of tokens finds them."""
    samples: dict[nn.Module, Tensor] = {}
    for layer in encoder.layers:
        for linear in (layer.get_submodule("qkv"), layer.get_submodule("up")):
            linear.register_forward_pre_hook(lambda module, inputs: samples.__setitem__(module, inputs[0]))
    length = min(PROBE, encoder.config.max_positions)
    encoder((1000 + 64 * torch.arange(length)) % encoder.config.vocab_size, [length])
    for layer in encoder.layers:
        for name, child in list(layer.named_children()):
            if isinstance(child, nn.Linear):
                setattr(layer, name, Int8Linear(child, samples.get(child), lopsided=name == "down"))
