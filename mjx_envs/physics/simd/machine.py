"""LLVM's text to machine code, kept on disk, loaded, and registered with XLA."""

import ctypes
import functools
import hashlib
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from mjx_envs.core.disk_cache import cache_folder, store, stored
from mjx_envs.physics.simd.handler import interface_version
from mjx_envs.physics.simd.instructions import Lanes

CACHE_BYTES = 2**28
# Code from level 0 takes half as long again to run, and level 2's is no faster.
OPTIMISATION = 1
PROBE = "declare ptr @malloc(i64) define ptr @handler() { %p = call ptr @malloc(i64 8) ret ptr %p }"

# Each owns loaded code, which XLA may call until the process ends.
_libraries: dict[str, Future[Any]] = {}
_lock = threading.Lock()
# LLVM works outside the interpreter's lock, and this thread waits for no other.
_builder = ThreadPoolExecutor(1, "motorloop-llvm")
_awaited: ContextVar[list[Future[Any]] | None] = ContextVar("awaited", default=None)


class Processor(NamedTuple):
    triple: str
    name: str
    features: str

    def lanes(self, dtype: np.dtype) -> Lanes:
        features = self.features.split(",")
        size = 64 if "+avx512f" in features else 32 if "+avx" in features else 16
        registers = 16 if self.triple.startswith("x86") and size < 64 else 32
        return Lanes(size // dtype.itemsize, dtype, registers)

    def machine(self) -> Any:
        # LLVM's loader reads only ELF on Windows.
        triple = self.triple + "-elf" * ("windows" in self.triple)
        target = _llvm().Target.from_triple(triple)
        return target.create_target_machine(self.name, self.features, OPTIMISATION, "pic", "small")

    def compile(self, text: str) -> bytes:
        return self.machine().emit_object(_llvm().parse_assembly(text))


@functools.cache
def host() -> Processor:
    """Raises ImportError or OSError where compiled code cannot run."""
    llvm = _llvm()
    llvm.check_jit_execution()
    interface_version()
    features = ""
    with suppress(RuntimeError):  # some systems do not tell, and the processor's name must do
        features = llvm.get_host_cpu_features().flatten()
    return Processor(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)


def register(identity: str, write: Callable[[], str]) -> str:
    """The name by which XLA calls a handler. `write` gives its text, if no cache has its code."""
    name = "simd_" + hashlib.sha256(f"{identity} {_compiler()}".encode()).hexdigest()[:32]
    if (awaited := _awaited.get()) is not None:
        _probe()
    with _lock:
        if name not in _libraries:
            is_kept = jax.config.values["jax_enable_compilation_cache"]
            path = cache_folder("simd") / name if is_kept else None
            source = (path and stored(path)) or _on_a_fresh_stack(write)
            _libraries[name] = _builder.submit(_install, name, source, path)
    if awaited is None:
        _libraries[name].result()
    else:
        awaited.append(_libraries[name])
    return name


def _on_a_fresh_stack(write: Callable[[], str]) -> str:
    """CPython maps and unmaps memory for each call that crosses the end of a block of its stack.

    Deep inside JAX's lowering, the compiler's innermost loops can straddle one.
    """
    with ThreadPoolExecutor(1, "motorloop-writer") as thread:
        return thread.submit(write).result()


@contextmanager
def building_aside() -> Iterator[list[Future[Any]]]:
    """Lowering goes on while handlers are built. Wait for those in the list before compiling."""
    awaited: list[Future[Any]] = []
    token = _awaited.set(awaited)
    try:
        yield awaited
    finally:
        _awaited.reset(token)


@functools.cache
def _probe() -> None:
    """Finds out whether code can be loaded, while plain JAX can still take its place."""
    _load("probe", host().compile(PROBE))


def _install(name: str, source: str | bytes, path: Path | None) -> Any:
    """`source` is machine code, or text whose code is then kept at `path`."""
    code = source if isinstance(source, bytes) else host().compile(source)
    if path and code is not source:
        store(path, code, CACHE_BYTES)
    library = _load(name, code)
    jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(ctypes.c_void_p(library["handler"])))
    jax.ffi.register_ffi_target_as_batch_partitionable(name)
    return library


def _load(name: str, code: bytes) -> Any:
    builder = _llvm().JITLibraryBuilder().add_object_img(code).add_current_process()
    try:
        return builder.export_symbol("handler").link(_linker(), name)
    except RuntimeError as error:
        raise OSError(f"LLVM could not load it: {error}") from error


@functools.cache
def _linker() -> Any:
    # JITLink, unlike the older linker, keeps constants as near to their code as it assumes.
    return _llvm().create_lljit_compiler(use_jit_link=True, suppress_errors=True)


@functools.cache
def _compiler() -> str:
    """All that the code depends on, other than the function that it computes."""
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    versions = _llvm().llvm_version_info, interface_version()
    return f"{hashlib.sha256(sources).hexdigest()} {versions} {host()}"


@functools.cache
def _llvm() -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm
