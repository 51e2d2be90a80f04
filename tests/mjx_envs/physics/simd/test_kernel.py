"""A compiled function among JAX's transformations, devices, platforms and caches."""

import os
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from mjx_envs.physics.simd import Batched, NoSimdWarning, each, machine, settle
from mjx_envs.physics.simd.instructions import Lanes


def spin(state, rate):
    turned = each(lambda x, k: jnp.sin(x * k), state, np.arange(1.0, 4))
    return turned + rate * state[::-1]


def expected_spin(state, rate):
    return np.sin(state * np.arange(1, 4)) + rate[..., None] * state[..., ::-1]


def inputs(*batch):
    rng = np.random.default_rng(0)
    return rng.normal(size=(*batch, 3)).astype("f4"), rng.uniform(0, 0.5, batch).astype("f4")


def rollout(step):
    def total(state, rate):
        path = jax.lax.scan(lambda now, _: (step(now, rate),) * 2, state, length=3)[1]
        return (path**2).sum()

    return total


@pytest.mark.parametrize("envs", [0, 1, 6, 8, 17])
def test_any_size_of_batch(envs):
    np.testing.assert_allclose(
        Batched(spin)(*inputs(envs)), expected_spin(*inputs(envs)), atol=1e-6
    )


def test_batches_of_different_sizes_are_refused():
    with pytest.raises(ValueError, match="differ in size"):
        Batched(spin)(inputs(4)[0], inputs(5)[1])


@pytest.mark.parametrize(
    "transform",
    [
        lambda f: jax.grad(f, (0, 1)),
        lambda f: jax.grad(jax.checkpoint(f), 1),
        lambda f: jax.jacfwd(f, 1),
        lambda f: jax.hessian(f, 1),
        lambda f: jax.grad(lambda *x: jax.grad(f)(*x).sum(), 1),
        lambda f: lambda x, r: jax.vmap(jax.grad(f), (None, 1))(x, jnp.outer(r, np.arange(2))),
    ],
    ids=["grad", "checkpoint", "forward", "hessian", "reverse twice", "vmap"],
)
def test_transformations_agree_with_plain_jax(transform):
    results = [
        jax.jit(transform(rollout(batch(spin))))(*inputs(5)) for batch in (Batched, jax.vmap)
    ]
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-4), *results)


@pytest.mark.parametrize("platform", ["cpu", "cuda", "tpu"])
def test_only_a_cpu_gets_a_custom_call(platform):
    traced = jax.jit(jax.grad(rollout(Batched(spin)))).trace(*inputs(4))
    text = traced.lower(lowering_platforms=(platform,)).as_text()
    assert ("custom_call" in text) == (platform == "cpu") == ("stablehlo.sine" not in text)


def test_plain_jax_runs_with_a_notice_where_code_cannot_be_compiled(without_simd):
    with pytest.warns(NoSimdWarning, match="llvmlite"):
        result = Batched(spin)(*inputs(4))
    np.testing.assert_allclose(result, expected_spin(*inputs(4)), atol=1e-6)


def halved_spin(state, rate):
    """It has every kind of code: straight, a loop over rows, and a loop until lanes agree."""
    small = settle(lambda x, _: (jnp.where(x > 0.1, x / 2, x), x > 0.1, x), rate, ())
    return spin(state, jnp.arctan2(small, 1.0))


@pytest.mark.parametrize(
    ("processor", "signs"),
    [
        (("x86_64-unknown-linux-gnu", "skylake-avx512", "+avx,+avx512f"), ["zmm", "vfmadd"]),
        (("x86_64-pc-windows-msvc", "haswell", "+avx"), ["ymm", "vfmadd"]),
        (("aarch64-unknown-linux-gnu", "neoverse-n1", ""), [".4s", "fmla"]),
        (("arm64-apple-darwin", "apple-m1", ""), [".4s", "fmla"]),
    ],
)
def test_code_is_emitted_for_other_processors(processor, signs):
    processor = machine.Processor(*processor)
    text = Batched(halved_spin).traced(*inputs(1))[0].gradient((0,), (0,)).text(processor)
    assert processor.compile(text)
    assembly = processor.machine().emit_assembly(machine._llvm().parse_assembly(text))
    assert all(sign in assembly for sign in signs)


@pytest.fixture
def builds(monkeypatch, tmp_path):
    """Code is named and cached apart from other tests'. Gives the texts that get compiled."""
    texts, compile_text = [], machine.Processor.compile
    monkeypatch.setattr(machine, "_compiler", lambda: str(tmp_path))
    monkeypatch.setattr(machine, "cache_folder", lambda name: tmp_path)
    monkeypatch.setattr(
        machine.Processor, "compile", lambda *given: texts.append(given[1]) or compile_text(*given)
    )
    return texts


@pytest.mark.parametrize("width", [4, 16])
def test_the_widths_of_other_processors_run_here(width, builds, monkeypatch):
    monkeypatch.setattr(machine.Processor, "lanes", lambda _, dtype: Lanes(width, dtype, 32))
    actual, expected = (jax.jit(batch(halved_spin))(*inputs(21)) for batch in (Batched, jax.vmap))
    np.testing.assert_allclose(actual, expected, atol=1e-6)
    assert f"<{width} x float>" in builds[0]


def test_equal_functions_share_code_and_a_changed_constant_does_not(builds):
    for table in [1.0, 2], [1.0, 2], [1.0, 3]:
        scaled = Batched(lambda x, table=table: each(jnp.multiply, x, np.array(table)))
        np.testing.assert_array_equal(scaled(np.ones((1, 2))), [table])
    assert len(builds) == 2


def test_code_that_is_built_aside_runs_and_its_failure_is_raised(builds, monkeypatch):
    def lowered(factor):
        with machine.building_aside() as awaited:
            return jax.jit(Batched(lambda x: factor * x)).lower(np.ones((1, 2))), awaited

    program, (building,) = lowered(2.0)
    building.result()
    np.testing.assert_array_equal(program.compile()(np.ones((1, 2))), [[2, 2]])
    monkeypatch.setattr(machine.Processor, "compile", lambda *_: b"not code")
    with pytest.raises(OSError, match="could not load"):
        lowered(3.0)[1][0].result()


def check_devices():
    """Environments, and then the members of a sweep, are split over four devices."""
    mesh, split = jax.sharding.Mesh(jax.devices(), "envs"), jax.P("envs")
    ours, plain = (jax.grad(rollout(batch(spin)), (0, 1)) for batch in (Batched, jax.vmap))
    by_hand = jax.shard_map(ours, mesh=mesh, in_specs=split, out_specs=split)
    for function, reference, batch in [
        (ours, plain, [12]),
        (by_hand, plain, [12]),
        (jax.vmap(ours), jax.vmap(plain), [4, 6]),
    ]:
        sharded = jax.device_put(inputs(*batch), jax.NamedSharding(mesh, split))
        compiled = jax.jit(function).lower(*sharded).compile()
        result, expected = compiled(*sharded)[0], jax.jit(reference)(*inputs(*batch))[0]
        np.testing.assert_allclose(result, expected, rtol=1e-4, atol=1e-4)
        assert len(result.addressable_shards[0].data) == batch[0] // 4
        assert "all-gather" not in compiled.as_text()


def test_devices_keep_their_shares_and_a_second_process_compiles_nothing(tmp_path):
    # The number of devices is fixed when JAX starts, so this needs processes of its own.
    code = "from tests.mjx_envs.physics.simd.test_kernel import *; {}check_devices()"
    settings = {
        "JAX_PLATFORMS": "cpu",
        "JAX_NUM_CPU_DEVICES": "4",
        "JAX_COMPILATION_CACHE_DIR": str(tmp_path),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    cached = []
    for first in "", "del machine.Processor.compile; ":
        command = [sys.executable, "-c", code.format(first)]
        subprocess.run(
            command, env=os.environ | settings, cwd=Path(__file__).parents[4], check=True
        )
        cached.append(set(tmp_path.rglob("*")))
    assert cached[0] == cached[1] and len(list(tmp_path.glob("simd/*"))) == 2
