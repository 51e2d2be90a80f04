"""3×3 convolutions over planes, [channels, height, width, batch].

Inside a loop, the gradients of XLA's own take 30 times as long on a CPU as matrix products do.
With the batch last, gathering the patches for those products copies long runs of memory.
"""

import jax
import jax.numpy as jnp
import numpy as np

# Up to here, a banded matrix over whole columns wastes less time than gathering patches does.
MOST_BANDED_ROWS = 8


def as_planes(images: jax.Array) -> jax.Array:
    """From [..., height, width, channels]."""
    return images.reshape(-1, *images.shape[-3:]).transpose(3, 1, 2, 0)


def convolve(x: jax.Array, kernel: jax.Array, stride: int = 1) -> jax.Array:
    """Unpadded, with `kernel` [rows, columns, in, out]."""
    if jax.default_backend() != "cpu":
        layout = ("CHWN", "HWIO", "CHWN")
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
    joined = jnp.concatenate(patches)
    flat = kernel.reshape(len(joined), -1).T @ joined.reshape(len(joined), -1)
    return flat.reshape(-1, *joined.shape[1:])


def convolve_padded(x: jax.Array, kernel: jax.Array) -> jax.Array:
    """With zeros around, so that the size is kept."""
    side, (_, height, width, batch) = len(kernel), x.shape
    none, edge = (0, 0), (side // 2,) * 2
    if side == 1 or height > MOST_BANDED_ROWS:
        return convolve(jnp.pad(x, (none, edge, edge, none)), kernel)
    padded = jnp.pad(x, (none, none, edge, none))
    columns = jnp.concatenate([padded[:, :, j : j + width] for j in range(side)])
    shifts = np.array([np.eye(height, k=i - side // 2, dtype=np.float32) for i in range(side)])
    band = jnp.einsum("iyh,ijco->oyjch", shifts, kernel).reshape(-1, len(columns) * height)
    return (band @ columns.reshape(-1, width * batch)).reshape(-1, height, width, batch)


def spread(x: jax.Array, kernel: jax.Array) -> jax.Array:
    """Transposed, with stride 1: each side grows by 2."""
    return convolve(jnp.pad(x, ((0, 0), (2, 2), (2, 2), (0, 0))), kernel)


def doubled(x: jax.Array, kernel: jax.Array) -> jax.Array:
    """Transposed, with stride 2 and one more row and column: a side of n becomes 2n + 2."""
    _, height, width, batch = x.shape
    taps = kernel.swapaxes(2, 3).reshape(-1, len(x)) @ x.reshape(len(x), -1)
    taps = taps.reshape(3, 3, -1, height, width, batch)
    return _interleaved(_interleaved(taps, -3), -2)


def _interleaved(taps: jax.Array, axis: int) -> jax.Array:
    """Along `axis`, tap t of the three sends place m to 2m + 2 − t."""

    def padded(tap: jax.Array, before: int) -> jax.Array:
        widths = [(0, 0)] * tap.ndim
        widths[axis] = (before, 1 - before)
        return jnp.pad(tap, widths)

    even, odd = padded(taps[0], 1) + padded(taps[2], 0), padded(taps[1], 0)
    return jnp.stack([even, odd], axis).reshape(*even.shape[:axis], -1, *even.shape[axis + 1 :])
