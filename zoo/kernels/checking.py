"""A kernel is trusted on a device only after it has agreed with its reference there."""

import importlib
import logging
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import torch
from torch import Tensor

Operation = Callable[..., Tensor]
log = logging.getLogger(__name__)


def results(operation: Operation, arguments: Sequence[Any], gradients: bool = True) -> list[Tensor]:
    """The output; and the gradient of a fixed mixture of it, for each argument that is a tensor of floats."""
    unhooked = torch.autograd.graph.saved_tensors_hooks(Tensor.detach, Tensor.detach)  # from activation checkpointing
    with torch.inference_mode(False), torch.set_grad_enabled(gradients), unhooked:
        copies = [a.detach().clone() if isinstance(a, Tensor) else a for a in arguments]
        leaves = [a.requires_grad_() for a in copies if isinstance(a, Tensor) and a.is_floating_point()]
        out = operation(*copies)
        if not gradients:
            return [out]
        mixture = torch.arange(out.numel(), device=out.device).view_as(out).sin().to(out.dtype)
        return [out.detach(), *torch.autograd.grad(out, leaves, mixture)]


def _agree(found: Tensor, expected: Tensor) -> bool:
    tolerance = 1e-3 if expected.dtype == torch.float32 else 5e-2
    return bool((found.float() - expected).norm() <= tolerance * expected.float().norm() + 1e-6)


class Checked:
    """The function in `zoo.kernels.<module>` with the reference's name. Triton is imported at the first call.

    The first call of each kind runs both on its own arguments. A kind is the devices, types and innermost size,
    whether gradients are wanted, and which plain arguments (markers, dropout) are zero.
    """

    def __init__(self, module: str, reference: Operation):
        self.module, self.reference = module, reference
        self.chosen: dict[Hashable, Operation] = {}

    def __call__(self, *arguments: Any) -> Tensor:
        if any(isinstance(a, float) and a for a in arguments):  # dropout: no two runs agree
            return self.reference(*arguments)
        traits = [(a.device, a.dtype) if isinstance(a, Tensor) else bool(a and any(a)) for a in arguments]
        kind = *traits, arguments[-1].shape[-1] if isinstance(arguments[-1], Tensor) else arguments[0].shape[-1]
        if (key := (kind, torch.is_grad_enabled())) not in self.chosen:
            self.chosen[key] = self._choose(arguments)
        return self.chosen[key](*arguments)

    def _choose(self, arguments: Sequence[Any]) -> Operation:
        expected = results(self.reference, arguments, torch.is_grad_enabled())
        try:
            kernel = getattr(importlib.import_module(f"zoo.kernels.{self.module}"), self.reference.__name__)
            if all(map(_agree, results(kernel, arguments, torch.is_grad_enabled()), expected)):
                return kernel
            fault = "differs from its reference"
        except Exception as error:  # no Triton, no compiler, or a GPU that it does not serve
            fault = f"does not run ({type(error).__name__}: {str(error).strip()[:200]})"
        log.warning(f"the {self.module} kernel {fault} on this device; using the reference")
        return self.reference
