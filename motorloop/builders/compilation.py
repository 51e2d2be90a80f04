"""How programs are compiled, and kept on disk so that a second run starts sooner."""

import threading
from collections.abc import Mapping
from typing import Any

import jax
from platformdirs import user_cache_path

from mjx_envs.core import xla
from mjx_envs.physics.simd.machine import building_aside

CACHE_BYTES = 2**31
# JAX keeps only what took a second to compile, which most of our programs do not.
JAXS_SECONDS, LEAST_SECONDS = 1, 0.1


def cache_on_disk() -> None:
    """A folder that the user chose, with JAX_COMPILATION_CACHE_DIR, is left as it is."""
    if jax.config.values["jax_persistent_cache_min_compile_time_secs"] == JAXS_SECONDS:
        jax.config.update("jax_persistent_cache_min_compile_time_secs", LEAST_SECONDS)
    if jax.config.values["jax_compilation_cache_dir"] is not None:
        return
    # JAX can limit only a folder in which it has noted the last use of every program.
    jax.config.update("jax_compilation_cache_dir", str(user_cache_path("motorloop") / "programs"))
    if jax.config.values["jax_compilation_cache_max_size"] < 0:
        jax.config.update("jax_compilation_cache_max_size", CACHE_BYTES)


def computes_on_cpu() -> bool:
    """Also beside an accelerator, in a thread whose default device is the host."""
    chosen = jax.config.values["jax_default_device"]
    return getattr(chosen, "platform", jax.default_backend()) == "cpu"


def _options(cpu_options: Mapping[str, str] | None, optimisation: int | None) -> Any:
    return {**xla.cpu_options(optimisation), **(cpu_options or {})} if computes_on_cpu() else None


def compile_program(
    lowered: jax.stages.Lowered,
    cpu_options: Mapping[str, str] | None = None,
    optimisation: int | None = None,
) -> Any:
    """On a CPU, an `optimisation` level of 0 or 1 marks a program that runs only briefly."""
    return lowered.compile(_options(cpu_options, optimisation))


class Program:
    """Making one does all of Python's work, so `compile` leaves the interpreter to other threads.

    It compiles when it is first called, if no thread has had it do so before.
    """

    def __init__(
        self,
        traced: jax.stages.Traced,
        cpu_options: Mapping[str, str] | None = None,
        optimisation: int | None = None,
    ):
        with building_aside() as self._kernels:
            self.lowered = traced.lower()
        self._options = _options(cpu_options, optimisation)
        self._compiled: Any = None
        self._lock = threading.Lock()

    def compile(self) -> Any:
        with self._lock:
            if self._compiled is None:
                for kernel in self._kernels:
                    kernel.result()
                self._compiled = self.lowered.compile(self._options)
        return self._compiled

    def __call__(self, *arguments: Any) -> Any:
        return self.compile()(*arguments)
