"""Faster forms of the models' operations, and which of them a device gets. The plain references are in `models/`."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from zoo.kernels import cpu_attention
from zoo.kernels.checking import Checked
from zoo.kernels.int8 import quantise
from zoo.models import atlop
from zoo.models.encoder import Encoder, Layer, flat_attention

NARROWEST = 256  # an encoder with a smaller hidden size is no faster in int8
ATTENTION = Checked("attention", flat_attention)
CONTEXT, BILINEAR = Checked("context", atlop.localized_context), Checked("bilinear", atlop.grouped_bilinear)


def has_bf16(device: torch.device) -> bool:
    """Whether bf16 is in the hardware. Emulated, it is slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


def has_int8(device: torch.device) -> bool:
    """Whether torch has a fast int8 product here."""
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_vnni"))


def fastest(encoder: Encoder, device: torch.device, frozen: bool) -> str:
    """A precision. Only a `frozen` model can be int8."""
    if frozen and has_int8(device) and encoder.config.hidden_size >= NARROWEST:
        return "int8"
    return "bf16" if has_bf16(device) else "fp32"


def shrink(encoder: Encoder, precision: str) -> None:
    """Keep the layers' matrices in that precision only. The encoder can then no longer learn."""
    if precision == "int8":
        quantise(encoder)
    for module in encoder.layers.modules() if precision == "bf16" else []:
        if isinstance(module, nn.Linear):
            module.bfloat16()


def fuse(model: nn.Module, device: torch.device, bf16: bool) -> None:
    """Give the encoder layers and ATLOP heads in the model this device's kernels."""
    attention: Callable[..., Tensor] = ATTENTION
    if device.type == "cpu":
        products = bf16 and has_bf16(device) and not torch.cpu.get_capabilities().get("amx_bf16")
        attention = cpu_attention.flat_attention if products else flat_attention
    for module in model.modules():
        if isinstance(module, Layer):
            module.attention = attention
        elif isinstance(module, atlop.ATLOP) and device.type == "cuda":
            module.context, module.bilinear = CONTEXT, BILINEAR
