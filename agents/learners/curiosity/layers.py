"""The layers with which a forward model encodes and predicts its senses."""

from functools import partial
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from agents.learners.pixels.convolution import as_planes, convolve_padded


class Prediction(NamedTuple):
    planes: jax.Array  # [channels, height, width, ...], before any squashing
    vector: jax.Array


class Rectifier(nn.Module):
    """Leaky or, if `learned`, PReLU."""

    learned: bool

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        return nn.PReLU(negative_slope_init=0.25)(x) if self.learned else nn.leaky_relu(x)


class Layer(nn.Module):
    width: int
    learned: bool

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        return Rectifier(self.learned)(nn.Dense(self.width)(x))


class Filter(nn.Module):
    """A convolution over planes that keeps their size."""

    channels: int
    side: int = 3

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        shape = (self.side, self.side, len(x), self.channels)
        kernel = self.param("kernel", nn.initializers.lecun_normal(), shape)
        bias = self.param("bias", nn.initializers.zeros, (self.channels, 1, 1, 1))
        return convolve_padded(x, kernel) + bias


def _halved(x: jax.Array, by_maximum: bool) -> jax.Array:
    blocks = x.reshape(len(x), x.shape[1] // 2, 2, x.shape[2] // 2, 2, -1)
    a, b, c, d = (blocks[:, :, row, :, column] for row in range(2) for column in range(2))
    return jnp.maximum(jnp.maximum(a, b), jnp.maximum(c, d)) if by_maximum else (a + b + c + d) / 4


def upsampled(x: jax.Array) -> jax.Array:
    """Bilinear. `jax.image.resize` gives the same, but moves the batch's axis to do so."""
    for axis in (1, 2):
        size, cut = x.shape[axis], partial(jax.lax.slice_in_dim, x, axis=axis)
        before = jnp.concatenate([cut(0, 1), cut(0, size - 1)], axis)
        after = jnp.concatenate([cut(1, size), cut(size - 1, size)], axis)
        pair = jnp.stack([0.75 * x + 0.25 * before, 0.75 * x + 0.25 * after], axis + 1)
        x = pair.reshape(*x.shape[:axis], 2 * size, *x.shape[axis + 1 :])
    return x


class Encoder(nn.Module):
    """Model A's has one stage, pooled by maximum. Model B's has two, pooled by mean, and PReLU."""

    width: int
    channels: int
    of_model_b: bool

    @nn.compact
    def __call__(self, frame: jax.Array, *vectors: jax.Array) -> jax.Array:
        parts = [vector for vector in vectors if vector.size]
        if frame.size:
            with jax.named_scope("encoder"):
                x = as_planes(frame) / 127.5 - 1
                for _ in range(1 + self.of_model_b):
                    x = Rectifier(self.of_model_b)(Filter(self.channels)(x))
                    x = _halved(x, by_maximum=not self.of_model_b)
            parts.append(x.reshape(-1, x.shape[-1]).T.reshape(*frame.shape[:-3], -1))
        return jnp.concatenate([Layer(self.width, self.of_model_b)(part) for part in parts], -1)


class Decoder(nn.Module):
    width: int
    channels: int
    learned: bool
    image: tuple[int, int, int]
    vector_size: int

    @nn.compact
    def __call__(self, code: jax.Array) -> Prediction:
        (height, width, depth), batch = self.image, code.shape[:-1]
        vector: Any = nn.Dense(self.vector_size)(code) if self.vector_size else code[..., :0]
        if not depth:
            return Prediction(jnp.zeros((0, 0, 0, *batch)), vector)
        with jax.named_scope("decoder"):
            x = Layer(self.width, self.learned)(code)
            x = Layer(2 * self.channels * height * width // 16, self.learned)(x)
            x = x.reshape(-1, x.shape[-1]).T.reshape(2 * self.channels, height // 4, width // 4, -1)
            x = upsampled(Rectifier(self.learned)(Filter(2 * self.channels)(x)))
            x = Rectifier(self.learned)(Filter(self.channels)(x))
            # A 1×1 convolution commutes with doubling, and costs less before it.
            x = upsampled(Filter(depth, side=1)(x))
        return Prediction(x.reshape(depth, height, width, *batch), vector)
