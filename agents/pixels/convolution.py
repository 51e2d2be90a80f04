"""3×3 convolutions as matrix products.

Inside a loop, XLA's own run tens of times slower on a CPU; elsewhere they are used as they are.
"""

import jax
import jax.numpy as jnp


def convolve(x: jax.Array, kernel: jax.Array, stride: int = 1) -> jax.Array:
    """Unpadded, over `x` [batch, height, width, in] with `kernel` [rows, columns, in, out]."""
    if jax.default_backend() != "cpu":
        layout = ("NHWC", "HWIO", "NHWC")
        return jax.lax.conv_general_dilated(x, kernel, (stride,) * 2, "VALID", None, None, layout)
    rows, columns = kernel.shape[:2]
    height, width = x.shape[1] - rows + 1, x.shape[2] - columns + 1
    patches = [
        jax.lax.slice(
            x, (0, i, j, 0), (len(x), i + height, j + width, x.shape[3]), (1, stride, stride, 1)
        )
        for i in range(rows)
        for j in range(columns)
    ]
    joined = jnp.concatenate(patches, -1)
    flat = joined.reshape(-1, joined.shape[-1]) @ kernel.reshape(-1, kernel.shape[-1])
    return flat.reshape(*joined.shape[:-1], -1)


def spread(x: jax.Array, kernel: jax.Array) -> jax.Array:
    """Transposed, with stride 1: each side grows by 2."""
    return convolve(jnp.pad(x, ((0, 0), (2, 2), (2, 2), (0, 0))), kernel)


def doubled(x: jax.Array, kernel: jax.Array) -> jax.Array:
    """Transposed, with stride 2 and one more row and column: a side of n becomes 2n + 2.

    Each of the four places in a 2×2 block of the result is a 2×2 convolution of its own.
    """
    inputs, outputs = kernel.shape[2:]
    taps = jnp.pad(kernel, ((1, 0), (1, 0), (0, 0), (0, 0))).reshape(2, 2, 2, 2, inputs, outputs)
    phases = taps[:, ::-1, :, ::-1].transpose(0, 2, 4, 1, 3, 5).reshape(2, 2, inputs, -1)
    blocks = convolve(jnp.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0))), phases)
    batch, height, width, _ = blocks.shape
    blocks = blocks.reshape(batch, height, width, 2, 2, outputs).swapaxes(2, 3)
    return blocks.reshape(batch, 2 * height, 2 * width, outputs)
