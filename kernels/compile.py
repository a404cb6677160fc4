"""Compile every Triton kernel for sm_80 and sm_90, at bert-base's sizes. It needs no GPU.

python kernels/compile.py
"""

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.runtime.jit import JITFunction, mangle_type

from zoo.kernels import attention, bilinear, context
from zoo.kernels.checking import results

SHARED = 99 * 1024  # bytes of shared memory that a program may have on every GPU from sm_80 on
done = set()


def compile_only(kernel: JITFunction, *arguments: object, grid: object, warmup: bool, **options: int) -> None:
    given = dict(zip(kernel.params, arguments, strict=True))
    types = {p.name: "constexpr" if p.is_constexpr else mangle_type(value) for p, value in given.items()}
    constants = {p.name: value for p, value in given.items() if p.is_constexpr}
    if (name := f"{kernel.__module__}.{kernel.__name__} {mangle_type(arguments[0])}") in done:
        return
    done.add(name)
    for version in (80, 90):
        built = triton.compile(ASTSource(kernel, types, constants), GPUTarget("cuda", version, 32), options)
        assert built.asm["cubin"] and built.metadata.shared <= SHARED, (name, built.metadata.shared)
        print(f"{name}: sm_{version}, {built.metadata.shared} bytes of shared memory")


if __name__ == "__main__":
    JITFunction.run = compile_only
    for dtype in (torch.bfloat16, torch.float32):
        results(attention.flat_attention, [torch.zeros(100, 3, 12, 64, dtype=dtype), [100], [4]])
    results(context.localized_context, [torch.zeros(2, 12, 100), torch.tensor([[0, 1]]), torch.zeros(100, 768)])
    results(bilinear.grouped_bilinear, [*torch.zeros(2, 50, 12, 64), torch.zeros(12, 64, 64, 18)])
