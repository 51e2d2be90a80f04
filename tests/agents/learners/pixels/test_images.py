"""Convolutions and stacks of frames, against XLA's own and plain loops."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.learners.curiosity.layers import upsampled
from agents.learners.pixels import frames
from agents.learners.pixels.convolution import (
    MOST_BANDED_ROWS,
    as_planes,
    convolve,
    convolve_padded,
    doubled,
    spread,
)

stacked = jax.jit(frames.stacked, static_argnums=2)


@pytest.mark.parametrize(
    ("ours", "stride", "padding", "dilation"),
    [
        (convolve, 1, (0, 0), 1),
        (lambda x, kernel: convolve(x, kernel, 2), 2, (0, 0), 1),
        (spread, 1, (2, 2), 1),
        (doubled, 1, (2, 3), 2),
    ],
)
def test_convolutions_agree_with_xlas(ours, stride, padding, dilation):
    rng = np.random.default_rng(0)
    x, kernel = (rng.normal(size=s).astype(np.float32) for s in [(2, 6, 5, 3), (3, 3, 3, 4)])
    expected = jax.lax.conv_general_dilated(
        x, kernel, [stride] * 2, [padding] * 2, [dilation] * 2, None, ("NHWC", "HWIO", "NHWC")
    )
    np.testing.assert_allclose(jax.jit(ours)(as_planes(x), kernel), as_planes(expected), atol=1e-5)


@pytest.mark.parametrize("rows", [4, MOST_BANDED_ROWS + 1])
def test_padded_convolutions_and_bilinear_doubling_agree_with_jaxs(rows):
    rng = np.random.default_rng(0)
    x, kernel = (rng.normal(size=s).astype(np.float32) for s in [(2, rows, 5, 3), (3, 3, 3, 4)])
    same = jax.lax.conv_general_dilated(
        x, kernel, [1, 1], "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")
    )
    found = jax.jit(convolve_padded)(as_planes(x), kernel)
    np.testing.assert_allclose(found, as_planes(same), atol=1e-5)
    twice = jax.image.resize(x, (2, 2 * rows, 10, 3), "bilinear")
    np.testing.assert_allclose(jax.jit(upsampled)(as_planes(x)), as_planes(twice), atol=1e-5)


@given(st.lists(st.booleans(), min_size=7, max_size=7), st.sampled_from([1, 3, 4]))
def test_a_stack_never_reaches_into_an_earlier_episode(first, count):
    found = stacked(np.arange(7).reshape(7, 1, 1, 1, 1), np.array(first)[:, None], count)
    for now, stack in zip(range(count - 1, 7), found[:, 0, 0, 0].tolist(), strict=True):
        began = max((row for row in range(now + 1) if first[row]), default=0)
        assert stack == [max(row, began) for row in range(now - count + 1, now + 1)]


def test_shifts_cover_their_range_and_repeat_the_edge():
    image = np.arange(25, dtype=np.uint8).reshape(5, 5, 1)
    moved = jax.jit(frames.shifted, static_argnums=1)(np.array([image] * 200), 1, jax.random.key(0))
    padded = np.pad(image, ((1, 1), (1, 1), (0, 0)), "edge")
    expected = {padded[i : i + 5, j : j + 5].tobytes() for i, j in np.ndindex(3, 3)}
    assert {one.tobytes() for one in np.asarray(moved)} == expected


def test_the_decoders_target_keeps_five_bits_and_fills_each_level():
    levels = np.tile(np.arange(256, dtype=np.uint8), (200, 1))
    within = (
        np.asarray(jax.jit(frames.dithered)(levels, jax.random.key(0))) + 0.5
    ) * 32 - levels // 8
    assert 0 <= within.min() < 0.01 and 0.99 < within.max() <= 1
