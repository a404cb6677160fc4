"""What the Triton kernels share."""

import triton
import triton.language as tl
from triton.language import tensor


def block(size: int) -> int:
    """The side of a tile that holds `size` values and that `tl.dot` accepts."""
    return max(triton.next_power_of_2(size), 16)


@triton.jit
def dot(a: tensor, b: tensor) -> tensor:
    """In b's type, summed in fp32. An fp32 product is three TF32 ones, which keeps its accuracy on tensor cores."""
    return tl.dot(a.to(b.dtype), b, input_precision="tf32x3")
