"""First weights that are safe to draw for all the members of a sweep at once."""

from typing import Any

import jax
import jax.numpy as jnp


def orthogonal(scale: float = 1.0) -> jax.nn.initializers.Initializer:
    """JAX's, but one member at a time.

    On a CPU, a batched QR waits for other threads of the pool that it runs in. As many such QRs
    as there are cores therefore wait for ever.
    """
    draw = jax.nn.initializers.orthogonal(scale)

    def init(key: jax.Array, shape: Any, dtype: Any = jnp.float32) -> jax.Array:
        return jax.custom_batching.sequential_vmap(lambda one: draw(one, shape, dtype))(key)

    return init  # type: ignore[return-value]
